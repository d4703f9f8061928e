// A model's outputs as a CSV file.

#ifndef LARDER_FLOW_IO_BATCHES_TEXT_CSV_SINK_H_
#define LARDER_FLOW_IO_BATCHES_TEXT_CSV_SINK_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/io/batches/batch.h"
#include "flow/signature.h"

namespace larder {

// Writes the kept columns, then a column for each output, or "name_0", "name_1", ... for one with
// several elements in a row. Text that a spreadsheet would run as a formula gets a ' before it.
// `path` is as for TextOutput.
absl::StatusOr<std::unique_ptr<BatchSink>> CreateCsvSink(const std::string& path,
                                                         std::vector<TensorSpec> outputs,
                                                         std::vector<std::string> kept_columns = {},
                                                         char separator = ',');

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_TEXT_CSV_SINK_H_
