// A dense layer's weights and bias, copied into the layout that the functions of gemm.h read
// fastest.

#ifndef LARDER_DEVICE_CPU_COMPUTE_MATMUL_PACKED_WEIGHTS_H_
#define LARDER_DEVICE_CPU_COMPUTE_MATMUL_PACKED_WEIGHTS_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/context.h"
#include "device/cpu/compute/matmul/gemm.h"
#include "device/tensor.h"

namespace larder {

// The weights of a narrow layer are kept as contiguous columns, for MultiplyByColumn. Other weights
// are kept as consecutive panels, for MultiplyPacked. Immutable, and so thread-safe.
class PackedWeights {
 public:
  // `constants` are weights[k, n] and perhaps bias[n]. ResourceExhausted if there is no memory.
  static absl::StatusOr<PackedWeights> Pack(absl::Span<const TensorView> constants);

  int64_t k() const { return k_; }
  int64_t n() const { return n_; }
  bool is_narrow() const { return is_narrow_; }

  // The weights from (`row`, `column`) on. `column` must be a multiple of kPanelWidth.
  Matrix<const float> From(int64_t row, int64_t column) const;

  // The bias from `column` on, as a matrix of equal rows. Its data is null if there is no bias.
  Matrix<const float> BiasFrom(int64_t column) const {
    return {.data = has_bias_ ? floats() + bias_offset() + column : nullptr, .row_stride = 0};
  }

 private:
  PackedWeights(int64_t k, int64_t n, bool has_bias);

  float* floats() const { return reinterpret_cast<float*>(memory_.data()); }
  int64_t bias_offset() const;

  int64_t k_;
  int64_t n_;
  bool has_bias_;
  bool is_narrow_;
  Buffer memory_;
};

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_MATMUL_PACKED_WEIGHTS_H_
