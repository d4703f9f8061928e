#include "device/cpu/compute/matmul/packed_weights.h"

#include <algorithm>

#include "base/numbers/rounding.h"
#include "base/status.h"
#include "device/cpu/host_memory.h"

namespace larder {
namespace {

// Whether dot products beat a panel that is mostly padding. A dot product ends with a sum across a
// vector, which only a long column pays for.
bool IsNarrow(int64_t k, int64_t n) {
  constexpr int64_t kMostColumns = 6;
  constexpr int64_t kDepthPerColumn = 8;
  return n == 1 || (n <= kMostColumns && k >= n * kDepthPerColumn);
}

}  // namespace

PackedWeights::PackedWeights(int64_t k, int64_t n, bool has_bias)
    : k_(k), n_(n), has_bias_(has_bias), is_narrow_(IsNarrow(k, n)) {}

absl::StatusOr<PackedWeights> PackedWeights::Pack(absl::Span<const TensorView> constants) {
  const TensorView& weights = constants[0];
  const int64_t k = weights.sizes[0];
  const int64_t n = weights.sizes[1];
  PackedWeights packed(k, n, constants.size() > 1);
  LARDER_ASSIGN_OR_RETURN(packed.memory_,
                          AllocateHostMemory((packed.bias_offset() + n) * sizeof(float)));
  float* to = packed.floats();
  const Matrix<const float> from = {static_cast<const float*>(weights.data), weights.strides[0],
                                    weights.strides[1]};
  if (packed.is_narrow_) {
    for (int64_t j = 0; j < n; ++j) {
      for (int64_t i = 0; i < k; ++i) to[j * k + i] = from(i, j);
    }
  } else {
    std::fill_n(to, packed.bias_offset(), 0.0F);
    for (int64_t j = 0; j < n; j += kPanelWidth) {
      PackPanel(k, std::min(n - j, kPanelWidth), from.From(0, j), to + j * k);
    }
  }
  for (int64_t j = 0; packed.has_bias_ && j < n; ++j) {
    to[packed.bias_offset() + j] =
        static_cast<const float*>(constants[1].data)[j * constants[1].strides[0]];
  }
  return packed;
}

Matrix<const float> PackedWeights::From(int64_t row, int64_t column) const {
  float* const start = floats() + column * k_;
  if (is_narrow_) return {.data = start + row, .row_stride = 1, .column_stride = k_};
  return {.data = start + row * kPanelWidth, .row_stride = kPanelWidth};
}

int64_t PackedWeights::bias_offset() const {
  return k_ * (is_narrow_ ? n_ : CeilDiv(n_, kPanelWidth) * kPanelWidth);
}

}  // namespace larder
