#include "flow/program/testing/program_text.h"

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "device/dtype.h"
#include "device/kernel_spec.h"
#include "google/protobuf/text_format.h"

namespace larder::program {
namespace {

constexpr int kLargestConstant = 8;

using Numbers = std::map<std::string, int>;
using Expansion = absl::FunctionRef<std::string(const std::string& name)>;

std::string Expand(std::string_view text, char sigil, Expansion expansion) {
  std::string result;
  for (size_t at = text.find(sigil); at != std::string_view::npos; at = text.find(sigil)) {
    size_t end = at + 1;
    while (end < text.size() && (absl::ascii_isalnum(text[end]) || text[end] == '_')) ++end;
    absl::StrAppend(&result, text.substr(0, at),
                    expansion(std::string(text.substr(at + 1, end - at - 1))));
    text.remove_prefix(end);
  }
  return absl::StrCat(result, text);
}

Program Parse(std::string_view text, Expansion number, Expansion view) {
  Program program;
  for (int i = 0; i <= kLargestConstant; ++i) program.add_sizes()->set_value(i);
  CHECK(google::protobuf::TextFormat::MergeFromString(Expand(Expand(text, '$', number), '@', view),
                                                      &program));
  return program;
}

Numbers NamesIn(const Program& program) {
  Numbers numbers;
  for (int i = 0; i <= UINT8_MAX; ++i) {
    if (const std::optional<DType> type = DTypeFromNumber(i)) numbers.emplace(NameOf(*type), i);
    numbers.emplace(NameOf(static_cast<MapOp>(i)), i);
    numbers.emplace(absl::StrCat("Reduce", NameOf(static_cast<ReduceOp>(i))), i);
  }
  for (int i = 0; i < program.sizes_size(); ++i) numbers[program.sizes(i).name()] = i;
  for (int i = 0; i < program.buffers_size(); ++i) numbers[program.buffers(i).name()] = i;
  return numbers;
}

// Adds the sizes that its strides need.
std::string WholeView(int buffer, Program& program) {
  const auto& shape = program.buffers(buffer).shape();
  std::vector<uint32_t> strides(shape.size(), 1);
  for (int axis = shape.size() - 2; axis >= 0; --axis) {
    strides[axis] = shape[axis + 1];
    if (strides[axis + 1] == 1) continue;
    strides[axis] = program.sizes_size();
    Size& product = *program.add_sizes();
    product.set_kind(Size::MULTIPLY);
    product.set_left(strides[axis + 1]);
    product.set_right(shape[axis + 1]);
  }
  return absl::StrCat("{ buffer: ", buffer, " shape: [", absl::StrJoin(shape, ", "), "] strides: [",
                      absl::StrJoin(strides, ", "), "] }");
}

}  // namespace

// The first pass learns the names and the second the buffers' shapes.
Program ParseProgram(std::string_view text) {
  const auto no_view = [](const std::string&) { return "{}"; };
  const Numbers numbers = NamesIn(Parse(text, [](const std::string&) { return "0"; }, no_view));
  const auto find = [&](const std::string& name) {
    CHECK(numbers.contains(name)) << name;
    return numbers.at(name);
  };
  const auto number = [&](const std::string& name) { return absl::StrCat(find(name)); };
  Program draft = Parse(text, number, no_view);
  Program program =
      Parse(text, number, [&](const std::string& name) { return WholeView(find(name), draft); });
  *program.mutable_sizes() = draft.sizes();
  return program;
}

Program ParseEdited(std::string_view text, std::string_view from, std::string_view to) {
  std::string edited(text);
  CHECK_EQ(absl::StrReplaceAll({{from, to}}, &edited), 1) << from;
  return ParseProgram(edited);
}

}  // namespace larder::program
