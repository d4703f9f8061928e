// Formats strings and tensor elements as JSON, and reads a JSON string. The functions are
// thread-safe.

#ifndef LARDER_FLOW_IO_FORMATS_JSON_JSON_TEXT_H_
#define LARDER_FLOW_IO_FORMATS_JSON_JSON_TEXT_H_

#include <optional>
#include <string>
#include <string_view>

#include "device/dtype.h"

namespace larder {

// Returns `text` as a quoted JSON string. Bytes that are not valid UTF-8 are written as \xNN.
std::string JsonString(std::string_view text);

// The reverse, for a string with its quotes. Empty if it is malformed.
std::optional<std::string> UnquoteJson(std::string_view quoted);

// Appends one tensor element as a JSON value. A float reads back exactly, even if the reader parses
// it as a double first. NaN and the infinities become the strings "NaN", "Infinity" and
// "-Infinity". Returns false, and appends nothing, for a string that is not UTF-8.
bool AppendJsonElement(DType type, const void* element, std::string& out);

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_JSON_JSON_TEXT_H_
