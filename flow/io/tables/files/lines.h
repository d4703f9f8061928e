// Finds and counts the lines of a text. The functions are thread-safe.

#ifndef LARDER_FLOW_IO_TABLES_FILES_LINES_H_
#define LARDER_FLOW_IO_TABLES_FILES_LINES_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"

namespace larder {

// InvalidArgument, as in "line 3: cause".
absl::Status AtLine(int64_t line, std::string_view cause);

// Removes a line from `text`, and returns it without its ending.
std::string_view TakeLine(std::string_view& text);

// Counts CRLF, LF and CR.
int64_t CountLineEndings(std::string_view text);

}  // namespace larder

#endif  // LARDER_FLOW_IO_TABLES_FILES_LINES_H_
