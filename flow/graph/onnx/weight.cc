#include "flow/graph/onnx/weight.h"

#include <algorithm>

#include "base/status.h"
#include "flow/graph/onnx/quantized_rows.h"

namespace larder::graph {

absl::Status Weight::Read(void* out) const {
  if (quantized != nullptr) return quantized->Decode(shape[0], type, static_cast<std::byte*>(out));
  auto* const first = static_cast<char*>(out);
  if (file != nullptr) {
    LARDER_RETURN_IF_ERROR(file->ReadAt(offset, size, out));
  } else if (bytes == nullptr) {
    return absl::FailedPreconditionError("a placeholder has no values but its rows in a store");
  } else {
    std::ranges::copy(*bytes, first);
  }
  // Kernels rely on a bool being 0 or 1, which a file does not promise.
  if (type == DType::kBool)
    std::replace_if(first, first + size, [](char byte) { return byte != 0; }, 1);
  return absl::OkStatus();
}

}  // namespace larder::graph
