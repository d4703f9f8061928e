#include "flow/conformance/compiler/graph_text.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace larder {

std::string GraphText::Weight(const std::vector<int64_t>& shape) {
  return absl::StrCat("$w", names_++, "[", absl::StrJoin(shape, ","), "]");
}

std::string GraphText::AddNode(const std::string& call) {
  std::string name = absl::StrCat("v", names_++);
  absl::StrAppend(&body_, "  ", name, " = ", call, "\n");
  return name;
}

}  // namespace larder
