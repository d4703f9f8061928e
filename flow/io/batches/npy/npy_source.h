// Batches from .npy files.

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

// Reads a file for each input, in the signature's order; `name` is what messages call them all.
// They make one batch, unless they have more rows than `batch_size`. Then each batch reads only its
// own rows, with bag offsets counted from its first id, and opening fails if the shapes forbid
// that.
absl::StatusOr<std::unique_ptr<BatchSource>> OpenNpySource(std::string name,
                                                           const std::vector<std::string>& paths,
                                                           const Signature& signature,
                                                           std::optional<int64_t> batch_size);

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_NPY_NPY_SOURCE_H_
