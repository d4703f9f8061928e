// Formats rows of strings as a table with aligned columns, in plain text or in Markdown, for the
// reports that the binaries print.

#ifndef LARDER_FLOW_IO_FORMATS_TEXT_TABLE_H_
#define LARDER_FLOW_IO_FORMATS_TEXT_TABLE_H_

#include <string>
#include <vector>

namespace larder {

// The first row is the header. All rows are equally long.
using TextTable = std::vector<std::vector<std::string>>;

// Both functions escape the cells as Printable does.
std::string FormatPlainTable(TextTable table);
std::string FormatMarkdownTable(TextTable table);

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_TEXT_TABLE_H_
