#include "flow/io/batches/columns/column_options.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "flow/io/formats/text.h"
#include "flow/io/tables/header_index.h"

namespace larder {
namespace {

absl::Status BadPart(std::string_view flag, std::string_view part, std::string_view cause) {
  return absl::InvalidArgumentError(absl::StrCat(flag, ": ", Quoted(part), " ", cause));
}

absl::Status BadBinding(std::string_view part, std::string_view cause) {
  return BadPart("--bind", part, cause);
}

absl::StatusOr<std::vector<std::string>> ExpandRange(std::string_view flag, std::string_view text) {
  text = Trimmed(text);
  if (text.empty()) return BadPart(flag, text, "is not a name");
  const size_t dots = text.find("..");
  if (dots == std::string_view::npos) return std::vector<std::string>{std::string(text)};
  std::string_view first = text.substr(0, dots);
  std::string_view last = text.substr(dots + 2);
  const std::string_view stem = first.substr(0, first.find_last_not_of("0123456789") + 1);
  first.remove_prefix(stem.size());
  absl::ConsumePrefix(&last, stem);
  uint32_t from = 0;
  uint32_t to = 0;
  if (!absl::SimpleAtoi(first, &from) || !absl::SimpleAtoi(last, &to) || to < from ||
      to - from >= kMaxColumns) {
    return BadPart(flag, text, "is not a range of numbered names, such as I1..I13");
  }
  std::vector<std::string> names;
  for (uint64_t number = from; number <= to; ++number) {
    names.push_back(absl::StrFormat("%s%0*d", stem, static_cast<int>(first.size()), number));
  }
  return names;
}

absl::StatusOr<std::vector<std::string>> ExpandRanges(std::string_view flag,
                                                      absl::Span<const std::string> parts) {
  std::vector<std::string> all;
  for (const std::string& part : parts) {
    LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> names, ExpandRange(flag, part));
    all.insert(all.end(), names.begin(), names.end());
    if (all.size() > kMaxColumns)
      return BadPart(flag, part, absl::StrCat("exceeds the limit of ", kMaxColumns));
  }
  return all;
}

absl::StatusOr<ColumnBindings> ParseBindings(absl::Span<const std::string> parts) {
  ColumnBindings bindings;
  std::string open_input;  // The input to which a part without '=' adds columns.
  for (const std::string_view part : parts) {
    const size_t equals = part.find('=');
    if (equals == std::string_view::npos) {
      if (open_input.empty()) return BadBinding(part, "follows no input; write INPUT=COLUMN");
      LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> columns, ExpandRange("--bind", part));
      std::ranges::copy(columns, std::back_inserter(bindings[open_input]));
      continue;
    }
    LARDER_RETURN_IF_ERROR(
        AddBinding(part.substr(0, equals), {std::string(part.substr(equals + 1))}, bindings));
    LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> inputs,
                            ExpandRange("--bind", part.substr(0, equals)));
    open_input = inputs.size() == 1 ? inputs[0] : "";
  }
  return bindings;
}

absl::StatusOr<std::map<std::string, std::string>> ParseFills(absl::Span<const std::string> parts) {
  std::map<std::string, std::string> fills;
  for (auto next = parts.begin(); next != parts.end();) {
    // The flag was split at its commas, and also at those within a list.
    std::string part = *next++;
    while (next != parts.end() && std::ranges::count(part, '[') > std::ranges::count(part, ']'))
      absl::StrAppend(&part, ",", *next++);
    const size_t equals = part.find('=');
    if (equals == std::string::npos) return BadPart("--fill", part, "is not COLUMN=VALUE");
    LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> columns,
                            ExpandRange("--fill", part.substr(0, equals)));
    for (const std::string& column : columns) {
      if (!fills.emplace(column, part.substr(equals + 1)).second)
        return BadPart("--fill", column, "is filled twice");
    }
  }
  return fills;
}

}  // namespace

absl::Status AddBinding(std::string_view inputs, absl::Span<const std::string> columns,
                        ColumnBindings& bindings) {
  LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> bound, ExpandRange("--bind", inputs));
  LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> names, ExpandRanges("--bind", columns));
  if (names.empty()) return BadBinding(inputs, "is bound to no column");
  if (bound.size() > 1 && bound.size() != names.size()) {
    return BadBinding(absl::StrCat(inputs, "=", absl::StrJoin(columns, ",")),
                      "needs as many columns as inputs");
  }
  for (size_t i = 0; i < bound.size(); ++i) {
    if (!bindings.try_emplace(bound[i], bound.size() == 1 ? names : std::vector{names[i]}).second)
      return BadBinding(bound[i], "is bound twice");
  }
  return absl::OkStatus();
}

absl::StatusOr<ColumnOptions> ColumnFlags::Parse() const {
  ColumnOptions options;
  LARDER_ASSIGN_OR_RETURN(options.names, ExpandRanges("--columns", columns));
  LARDER_ASSIGN_OR_RETURN(options.bindings, ParseBindings(bind));
  LARDER_ASSIGN_OR_RETURN(options.fills, ParseFills(fill));
  LARDER_ASSIGN_OR_RETURN(options.hex, ExpandRanges("--hex", hex));
  if (!absl::CUnescape(separator, &options.separator)) options.separator = separator;
  if (options.separator.find_first_of("\r\n\"") != std::string::npos)
    return BadPart("--separator", separator, "has a line ending or a quote");
  if (!decimal.empty() && decimal != "." && decimal != ",")
    return BadPart("--decimal", decimal, "is neither . nor ,");
  options.decimal = decimal[0];
  return options;
}

}  // namespace larder
