// Sinks that write a model's outputs as NumPy .npy files, one file for each output.
//
// The caller owns the returned sink, which is not thread-safe. Errors from the file system name the
// path. Writing fails if an output that comes in several batches lacks a row for each input row, or
// changes its type or its other axes between batches.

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

// Writes a file for each output into `folder`. A new folder appears with all its files at once, and
// its parents are made as needed. In an existing folder, each output's file is replaced atomically
// and other files are left alone.
absl::StatusOr<std::unique_ptr<BatchSink>> CreateNpyFolderSink(std::string folder,
                                                               std::vector<TensorSpec> outputs);

// Writes a model's only output to the file at `path`.
absl::StatusOr<std::unique_ptr<BatchSink>> CreateNpyFileSink(std::string path, TensorSpec output);

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_NPY_NPY_SINK_H_
