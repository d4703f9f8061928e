// Tables for people to read.

#ifndef LARDER_FLOW_IO_FORMATS_TEXT_TABLE_H_
#define LARDER_FLOW_IO_FORMATS_TEXT_TABLE_H_

#include <string>
#include <vector>

namespace larder {

// The first row is the header. All rows are equally long.
using TextTable = std::vector<std::vector<std::string>>;

// Both align the columns and make the cells printable.
std::string FormatPlainTable(TextTable table);
std::string FormatMarkdownTable(TextTable table);

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_TEXT_TABLE_H_
