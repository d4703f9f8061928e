// The weights and the bias of some of a recurrent layer's gates, packed for products.

#ifndef LARDER_DEVICE_CPU_COMPUTE_RECURRENT_GATE_WEIGHTS_H_
#define LARDER_DEVICE_CPU_COMPUTE_RECURRENT_GATE_WEIGHTS_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "base/numbers/rounding.h"
#include "base/status.h"
#include "device/cpu/compute/matmul/gemm.h"
#include "device/cpu/host_memory.h"
#include "device/tensor.h"

namespace larder {

// Immutable, and so thread-safe.
class GateWeights {
 public:
  // Copies the columns [begin, end) of `weights` and of the one row of `bias`.
  static absl::StatusOr<GateWeights> Pack(const TensorView& weights,
                                          const Matrix<const float>& bias, int64_t begin,
                                          int64_t end) {
    GateWeights packed(weights.sizes[0], end - begin);
    const int64_t count = packed.depth_ * RoundUp(packed.columns_, kPanelWidth);
    LARDER_ASSIGN_OR_RETURN(packed.memory_, AllocateHostMemory(count * sizeof(float)));
    const Matrix<const float> from = {static_cast<const float*>(weights.data), weights.strides[0],
                                      weights.strides[1]};
    for (int64_t j = 0; j < packed.columns_; j += kPanelWidth) {
      PackPanel(packed.depth_, std::min(packed.columns_ - j, kPanelWidth), from.From(0, begin + j),
                packed.PanelAt(j));
    }
    for (int64_t j = begin; j < end; ++j) packed.bias_.push_back(bias(0, j));
    return packed;
  }

  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }

  // Sets c = a * weights + bias, where a is contiguous and has `rows` rows. A row's result does not
  // depend on the other rows.
  void Multiply(int64_t rows, const float* a, const Matrix<float>& c) const {
    for (int64_t j = 0; j < columns_; j += kPanelWidth) {
      MultiplyPacked({rows,
                      depth_,
                      std::min(columns_ - j, kPanelWidth),
                      {a, depth_},
                      {PanelAt(j), kPanelWidth},
                      c.From(0, j)},
                     {.addend = {&bias_[j], 0}});
    }
  }

 private:
  GateWeights(int64_t depth, int64_t columns) : depth_(depth), columns_(columns) {}

  float* PanelAt(int64_t column) const {
    return reinterpret_cast<float*>(memory_.data()) + column * depth_;
  }

  int64_t depth_;
  int64_t columns_;
  Buffer memory_;
  std::vector<float> bias_;
};

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_RECURRENT_GATE_WEIGHTS_H_
