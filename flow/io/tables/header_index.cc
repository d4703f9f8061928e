#include "flow/io/tables/header_index.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "flow/io/formats/text.h"

namespace larder {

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
    constexpr size_t kColumnsListed = 8;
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
