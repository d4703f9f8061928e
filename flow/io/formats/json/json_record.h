// Parses one JSON object into the cells of a record, and formats strings and tensor elements as
// JSON. Parsed numbers stay text, so that each is converted once, straight to its final type.

#ifndef LARDER_FLOW_IO_FORMATS_JSON_JSON_RECORD_H_
#define LARDER_FLOW_IO_FORMATS_JSON_JSON_RECORD_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "device/dtype.h"
#include "flow/io/formats/record_reader.h"

namespace larder {

// Puts each field of an object into the column of its name. Not thread-safe.
class JsonRecordParser {
 public:
  enum class NewFields : uint8_t { kBecomeColumns, kAreIgnored };

  static std::unique_ptr<JsonRecordParser> Create();
  virtual ~JsonRecordParser() = default;

  // `object` must be a record that JsonFramer found, which bounds its depth. Returns
  // InvalidArgument, naming the field where possible, for malformed JSON and for a column that is
  // given twice.
  virtual absl::Status Parse(std::string_view object, NewFields new_fields) = 0;

  virtual const std::vector<std::string>& columns() const = 0;
  // The latest record, with its line left at 0. Valid until the next Parse().
  virtual TextRecord record() const = 0;
};

// Returns `text` as a quoted JSON string. Bytes that are not valid UTF-8 are written as \xNN.
std::string JsonString(std::string_view text);

// Appends one tensor element as a JSON value. A float reads back exactly, even if the reader parses
// it as a double first. NaN and the infinities become the strings "NaN", "Infinity" and
// "-Infinity". Returns false, and appends nothing, for a string that is not UTF-8.
bool AppendJsonElement(DType type, const void* element, std::string& out);

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_JSON_JSON_RECORD_H_
