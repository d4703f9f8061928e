// A sink that writes a model's outputs as a CSV or TSV file, with a line for each input row.
//
// The caller owns the returned sink, which is not thread-safe. Writing is FailedPrecondition if an
// output lacks a row for each input row or changes its width, and InvalidArgument if two columns
// would have the same name. Errors from the file system name the path.

#ifndef LARDER_FLOW_IO_BATCHES_TEXT_CSV_SINK_H_
#define LARDER_FLOW_IO_BATCHES_TEXT_CSV_SINK_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/io/batches/batch.h"
#include "flow/signature.h"

namespace larder {

// Writes the kept columns, and then a column for each output. An output with several elements in a
// row gets the columns "name_0", "name_1" and so on. Text that a spreadsheet would run as a formula
// gets a leading apostrophe. `path` may be "-" for standard output, or a pipe.
absl::StatusOr<std::unique_ptr<BatchSink>> CreateCsvSink(const std::string& path,
                                                         std::vector<TensorSpec> outputs,
                                                         std::vector<std::string> kept_columns = {},
                                                         char separator = ',');

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_TEXT_CSV_SINK_H_
