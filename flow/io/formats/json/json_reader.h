// Reads JSON Lines, or a JSON array of objects, record by record. Each field of the objects becomes
// a column, so callers can treat the file like CSV.

#ifndef LARDER_FLOW_IO_FORMATS_JSON_JSON_READER_H_
#define LARDER_FLOW_IO_FORMATS_JSON_JSON_READER_H_

#include <memory>

#include "absl/status/statusor.h"
#include "flow/io/formats/record_reader.h"
#include "flow/io/formats/text_input.h"

namespace larder {

// The columns are the fields that occur in the first kMaxHeaderLine records, as far as those lie
// within kHeaderSearchBytes. InvalidArgument if there is no first record.
absl::StatusOr<std::unique_ptr<RecordReader>> OpenJsonReader(TextInput input);

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_JSON_JSON_READER_H_
