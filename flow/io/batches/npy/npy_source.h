// A source that reads a model's inputs from NumPy .npy files, one file for each input.
//
// The caller owns the returned source, which copies the signature and is not thread-safe. A missing
// file is NotFound. A malformed file, or a value that the input's type cannot hold, is
// InvalidArgument or DataLoss, and the message names the file.

#ifndef LARDER_FLOW_IO_BATCHES_NPY_NPY_SOURCE_H_
#define LARDER_FLOW_IO_BATCHES_NPY_NPY_SOURCE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/io/batches/batch.h"
#include "flow/signature.h"

namespace larder {

// `paths` are in the signature's order, and `name` is how error messages refer to the files as a
// whole. The files make one batch, unless they have more rows than `batch_size`. In that case each
// batch reads only its own rows, with bag offsets counted from the batch's first id, and opening
// fails if the shapes do not allow the rows to be split.
absl::StatusOr<std::unique_ptr<BatchSource>> OpenNpySource(std::string name,
                                                           const std::vector<std::string>& paths,
                                                           const Signature& signature,
                                                           std::optional<int64_t> batch_size);

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_NPY_NPY_SOURCE_H_
