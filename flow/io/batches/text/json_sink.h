// A model's outputs as JSON Lines.

#ifndef LARDER_FLOW_IO_BATCHES_TEXT_JSON_SINK_H_
#define LARDER_FLOW_IO_BATCHES_TEXT_JSON_SINK_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/io/batches/batch.h"
#include "flow/signature.h"

namespace larder {

// Writes an object for each row: the kept columns, then the outputs. An output that always has one
// element in a row is a plain value, and any other a list, nested as its axes are. `path` is as for
// TextOutput.
absl::StatusOr<std::unique_ptr<BatchSink>> CreateJsonSink(
    const std::string& path, std::vector<TensorSpec> outputs,
    const std::vector<std::string>& kept_columns = {});

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_TEXT_JSON_SINK_H_
