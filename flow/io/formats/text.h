// Small helpers that trim text from a user's file, and make such text safe to show in an error
// message.

#ifndef LARDER_FLOW_IO_FORMATS_TEXT_H_
#define LARDER_FLOW_IO_FORMATS_TEXT_H_

#include <cstdint>
#include <string>
#include <string_view>

namespace larder {

// Returns `text` without the spaces, tabs, line endings and no-break spaces around it.
std::string_view Trimmed(std::string_view text);

// Returns `text` in single quotes, escaped as by Printable, and cut short if it is long.
std::string Quoted(std::string_view text);

// Writes control characters and invalid UTF-8 as \xNN, so that the result is a single line that
// cannot control a terminal.
std::string Printable(std::string_view text);

// Appends the Unicode code point `code`, encoded as UTF-8.
void AppendUtf8(uint32_t code, std::string& text);

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_TEXT_H_
