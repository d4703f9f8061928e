// One record of JSON, to and from text. Numbers stay text, so that each is converted once, straight
// to its type.

#ifndef LARDER_FLOW_IO_FORMATS_JSON_RECORD_H_
#define LARDER_FLOW_IO_FORMATS_JSON_RECORD_H_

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

  // `object` is what JsonFramer found, so its depth is bounded. InvalidArgument, naming the field
  // if it can, for malformed JSON and for a column that is given twice.
  virtual absl::Status Parse(std::string_view object, NewFields new_fields) = 0;

  virtual const std::vector<std::string>& columns() const = 0;
  // Without a line. Valid until Parse().
  virtual TextRecord record() const = 0;
};

// In quotes. If `text` is not UTF-8, the offending bytes are spelled out as \xNN.
std::string JsonString(std::string_view text);

// A float reads back exactly, even by way of a double; NaN and the infinities become the strings
// "NaN", "Infinity" and "-Infinity". False, and appends nothing, for a string that is not UTF-8.
bool AppendJsonElement(DType type, const void* element, std::string& out);

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_JSON_RECORD_H_
