// Finds where each record starts and ends in a stream of JSON, without parsing the records, so that
// a file of any size can be parsed one record at a time.

#ifndef LARDER_FLOW_IO_TABLES_FILES_JSON_FRAMER_H_
#define LARDER_FLOW_IO_TABLES_FILES_JSON_FRAMER_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace larder {

// A record is a top-level object, or an object in a top-level array. Records may share a line or
// span several lines, so JSON Lines, indented objects and one long array are all streamed alike.
// Pass each part of the text to the framer once, in order. Not thread-safe.
class JsonFramer {
 public:
  enum class Result : uint8_t { kRecord, kNeedsMoreText, kUnclosedString, kTooDeep };

  // Returns the number of bytes at the start of `text` that merely lie between records.
  size_t SkipGap(std::string_view text);

  // Finds the end of the record that `text` starts with; the first byte must be '{'. Only the
  // result kRecord sets `size` and advances the framer.
  Result Frame(std::string_view text, size_t& size);

  // The line that the framer has reached, counted from 1.
  int64_t line() const { return line_; }
  bool in_array() const { return in_array_; }

 private:
  int64_t line_ = 1;
  bool after_carriage_return_ = false;
  bool in_array_ = false;
};

// Whether `text` starts as an object or an array of objects does, and as no CSV file would.
bool LooksLikeJson(std::string_view text);

}  // namespace larder

#endif  // LARDER_FLOW_IO_TABLES_FILES_JSON_FRAMER_H_
