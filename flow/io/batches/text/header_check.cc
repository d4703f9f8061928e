#include "flow/io/batches/text/header_check.h"

#include <algorithm>
#include <cstddef>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "flow/io/formats/nested_list.h"
#include "flow/io/formats/number_text.h"
#include "flow/io/formats/text.h"

namespace larder {
namespace {

// Whether the cells are 0, 1, 2 and so on, as in the header that pandas writes for unnamed columns.
// "0" and "0,1" do not count, because they are common as rows of data.
bool CountsFromZero(absl::Span<const std::string_view> cells) {
  if (cells[0].empty()) cells.remove_prefix(1);  // pandas' index column has no name.
  for (size_t i = 0; i < cells.size(); ++i) {
    if (cells[i] != absl::StrCat(i)) return false;
  }
  return cells.size() > 2;
}

}  // namespace

absl::Status CheckHasHeader(const CsvReader& reader, const HeaderIndex& header,
                            absl::Span<const std::string> wanted) {
  const auto is_named = [&](const std::string& name) {
    return header.Contains(name) && !HoldsNumbers(name);
  };
  const auto is_row = [](const CsvReader::Title& title) { return LooksLikeRow(title.views()); };
  if (std::ranges::any_of(wanted, is_named) ||
      (std::ranges::none_of(reader.header(), HoldsNumbers) &&
       std::ranges::none_of(reader.titles(), is_row))) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat(reader.name(), ": the header is missing: ",
                   HoldsNumbers(wanted[0])
                       ? absl::StrCat("a number such as ", Quoted(wanted[0]), " names no column")
                       : absl::StrCat("no line names a column such as ", Quoted(wanted[0])),
                   "; add a header of words, or name all the columns in order with --columns"));
}

bool HoldsNumbers(std::string_view cell) {
  NestedList list;
  ParseList(cell, ItemKind::kFloat, list);
  return std::ranges::any_of(cell, absl::ascii_isdigit) && !list.items().empty() &&
         std::ranges::all_of(list.items(), IsNumber);
}

bool LooksLikeRow(absl::Span<const std::string_view> cells) {
  return HoldsNumbers(cells[0]) ||
         2 * std::ranges::count_if(cells, HoldsNumbers) > std::ssize(cells);
}

absl::Status CheckIsNoHeader(absl::Span<const std::string_view> cells, const HeaderIndex& columns) {
  if (CountsFromZero(cells)) {
    return absl::InvalidArgumentError(
        "this may be a row, or a header that numbers the columns; remove it if it is a header, "
        "and otherwise add a header in place of --columns");
  }
  const auto is_name = [&](std::string_view cell) { return columns.Contains(cell); };
  if (std::ranges::none_of(cells, is_name) || std::ranges::any_of(cells, HoldsNumbers)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError("this is a header, but --columns is for a file without one");
}

}  // namespace larder
