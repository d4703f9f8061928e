// Wraps oneDNN's matrix multiplication for the dense kernel. Each call computes one tile of the
// output, on the calling thread.

#ifndef LARDER_DEVICE_CPU_COMPUTE_MATMUL_ONEDNN_MATMUL_H_
#define LARDER_DEVICE_CPU_COMPUTE_MATMUL_ONEDNN_MATMUL_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "base/concurrency/idle_pool.h"
#include "device/cpu/compute/matmul/gemm.h"

namespace larder {

// In oneDNN's layout, a panel of weights is padded with zeros to a multiple of this many rows.
inline constexpr int64_t kPanelDepthUnit = 16;

// Creates a oneDNN primitive for each new shape, and keeps the `capacity` most recently used
// primitives. Thread-safe.
class OneDnnMatMul {
 public:
  explicit OneDnnMatMul(size_t capacity);
  ~OneDnnMatMul();

  // Computes a * b + bias, where b is consecutive packed panels, `bias` may be null, and the rows
  // of a and c are contiguous and ascend without overlap. Returns false, and does nothing, if
  // oneDNN has no fast kernel for this processor and shape.
  absl::StatusOr<bool> Multiply(const Product<float>& product, const float* bias);

 private:
  class Primitive;

  // A thread takes a primitive out of the pool while it runs the primitive.
  IdlePool<Primitive> primitives_;
};

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_MATMUL_ONEDNN_MATMUL_H_
