// Tidying a user's text, and showing it inside a message.

#ifndef LARDER_FLOW_IO_FORMATS_TEXT_H_
#define LARDER_FLOW_IO_FORMATS_TEXT_H_

#include <cstdint>
#include <string>
#include <string_view>

namespace larder {

// Without the spaces, tabs, line ends and no-break spaces around it.
std::string_view Trimmed(std::string_view text);

// In single quotes, with control characters and invalid UTF-8 escaped, and cut short if long.
std::string Quoted(std::string_view text);

// With control characters and invalid UTF-8 written as \xNN, so that it stays one harmless line.
std::string Printable(std::string_view text);

// `code` is a Unicode character.
void AppendUtf8(uint32_t code, std::string& text);

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_TEXT_H_
