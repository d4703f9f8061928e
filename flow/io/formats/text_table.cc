#include "flow/io/formats/text_table.h"

#include <algorithm>
#include <cstddef>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "flow/io/formats/text.h"

namespace larder {
namespace {

void Align(TextTable& table) {
  for (size_t column = 0; column < table[0].size(); ++column) {
    size_t width = 0;
    for (std::vector<std::string>& row : table) {
      row[column] = Printable(row[column]);
      width = std::max(width, row[column].size());
    }
    for (std::vector<std::string>& row : table) row[column].resize(width, ' ');
  }
}

}  // namespace

std::string FormatPlainTable(TextTable table) {
  Align(table);
  std::string text;
  for (const std::vector<std::string>& row : table) {
    absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(absl::StrJoin(row, "  ")), "\n");
  }
  return text;
}

std::string FormatMarkdownTable(TextTable table) {
  Align(table);
  std::vector<std::string> rule = table[0];
  for (std::string& cell : rule) std::ranges::fill(cell, '-');
  table.insert(table.begin() + 1, rule);
  std::string text;
  for (const std::vector<std::string>& row : table) {
    absl::StrAppend(&text, "| ", absl::StrJoin(row, " | "), " |\n");
  }
  return text;
}

}  // namespace larder
