// A model's outputs as .npy files.

#ifndef LARDER_FLOW_IO_BATCHES_NPY_NPY_SINK_H_
#define LARDER_FLOW_IO_BATCHES_NPY_NPY_SINK_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/io/batches/batch.h"
#include "flow/signature.h"

namespace larder {

// Writes a file for each output. A new folder appears with all of them at once, and its parents are
// made as needed. In a folder that exists, each file is replaced whole and others stay.
absl::StatusOr<std::unique_ptr<BatchSink>> CreateNpyFolderSink(std::string folder,
                                                               std::vector<TensorSpec> outputs);

absl::StatusOr<std::unique_ptr<BatchSink>> CreateNpyFileSink(std::string path, TensorSpec output);

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_NPY_NPY_SINK_H_
