// A sink that writes a model's outputs as JSON Lines, with an object for each input row.
//
// The caller owns the returned sink, which is not thread-safe. Two fields with the same name, or a
// string that is not UTF-8, are InvalidArgument. An output that lacks a row for each input row is
// FailedPrecondition. Errors from the file system name the path.

#ifndef LARDER_FLOW_IO_BATCHES_TEXT_JSON_SINK_H_
#define LARDER_FLOW_IO_BATCHES_TEXT_JSON_SINK_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/io/batches/batch.h"
#include "flow/signature.h"

namespace larder {

// Each object has the kept columns, and then the outputs. An output that always has one element in
// a row is written as a plain value, and any other output as a list, nested as its axes are. `path`
// may be "-" for standard output, or a pipe.
absl::StatusOr<std::unique_ptr<BatchSink>> CreateJsonSink(
    const std::string& path, std::vector<TensorSpec> outputs,
    const std::vector<std::string>& kept_columns = {});

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_TEXT_JSON_SINK_H_
