#include "flow/conformance/compiler/graph_text.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace larder {

int64_t GraphText::Between(int64_t lowest, int64_t highest) {
  return lowest + static_cast<int64_t>(random_() % (highest - lowest + 1));
}

std::string GraphText::Pick(const std::vector<std::string>& choices) {
  return choices[Between(0, std::ssize(choices) - 1)];
}

std::string GraphText::Weight(const std::vector<int64_t>& shape) {
  return absl::StrCat("$w", names_++, "[", absl::StrJoin(shape, ","), "]");
}

std::string GraphText::AddNode(const std::string& call) {
  std::string name = absl::StrCat("v", names_++);
  absl::StrAppend(&body_, "  ", name, " = ", call, "\n");
  return name;
}

}  // namespace larder
