#include "flow/io/batches/columns/column_binding.h"

#include <algorithm>
#include <cstdint>
#include <iterator>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "flow/io/formats/record_reader.h"
#include "flow/io/formats/text.h"

namespace larder {
namespace {

constexpr size_t kColumnsListed = 8;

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

}  // namespace

absl::Status AddBinding(std::string_view inputs, absl::Span<const std::string> columns,
                        ColumnBindings& bindings) {
  LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> bound, ExpandRange("--bind", inputs));
  std::vector<std::string> names;
  for (const std::string& column : columns) {
    LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> range, ExpandRange("--bind", column));
    std::ranges::copy(range, std::back_inserter(names));
  }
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

absl::StatusOr<std::vector<std::string>> ParseColumns(absl::Span<const std::string> parts) {
  std::vector<std::string> columns;
  for (const std::string& part : parts) {
    LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> names, ExpandRange("--columns", part));
    columns.insert(columns.end(), names.begin(), names.end());
    if (columns.size() > kMaxColumns) {
      return BadPart("--columns", part, absl::StrCat("exceeds the limit of ", kMaxColumns));
    }
  }
  return columns;
}

std::string NormalizedName(std::string_view name) {
  // numpy.savetxt puts "# " before a header.
  std::string normalized = absl::AsciiStrToLower(Trimmed(absl::StripPrefix(Trimmed(name), "#")));
  std::ranges::replace_if(normalized, [](char c) { return c == ' ' || c == '-'; }, '_');
  return normalized;
}

HeaderIndex::HeaderIndex(absl::Span<const std::string_view> cells, std::string_view noun)
    : cells_(cells.begin(), cells.end()), noun_(noun) {
  for (size_t i = 0; i < cells.size(); ++i) positions_[NormalizedName(cells[i])].push_back(i);
}

std::string HeaderIndex::LabelOf(size_t column) const {
  return absl::StrCat(noun_, " ", Quoted(cells_[column]));
}

bool HeaderIndex::Contains(std::string_view name) const {
  return positions_.contains(NormalizedName(name));
}

absl::StatusOr<size_t> HeaderIndex::Find(std::string_view name) const {
  const auto found = positions_.find(NormalizedName(name));
  if (found == positions_.end()) {
    const auto quote = [](std::string* out, std::string_view cell) { *out += Quoted(cell); };
    return absl::NotFoundError(
        absl::StrCat("no ", noun_, " ", Quoted(name), " among ",
                     absl::StrJoin(absl::MakeSpan(cells_).subspan(0, kColumnsListed), ", ", quote),
                     cells_.size() > kColumnsListed ? ", ..." : ""));
  }
  std::vector<size_t> best = found->second;
  const auto inexact = [&](size_t column) { return Trimmed(cells_[column]) != name; };
  if (!std::ranges::all_of(best, inexact)) std::erase_if(best, inexact);
  if (best.size() == 1) return best[0];
  return absl::InvalidArgumentError(absl::StrCat(noun_, "s ", best[0] + 1, " and ", best[1] + 1,
                                                 " are both named ", Quoted(name)));
}

std::vector<std::string> HeaderIndex::NumberedColumns(std::string_view name, bool with_gap) const {
  std::vector<std::string> names;
  size_t next = Contains(absl::StrCat(name, "_0")) ? 0 : 1;
  for (; Contains(absl::StrCat(name, "_", next)); ++next)
    names.push_back(absl::StrCat(name, "_", next));
  const std::string stem = NormalizedName(name) + "_";
  const auto comes_later = [&](const auto& entry) {
    std::string_view rest = entry.first;
    size_t number = 0;
    return absl::ConsumePrefix(&rest, stem) && absl::SimpleAtoi(rest, &number) && number > next;
  };
  if (with_gap && !names.empty() && std::ranges::any_of(positions_, comes_later))
    names.push_back(absl::StrCat(name, "_", next));
  return names;
}

}  // namespace larder
