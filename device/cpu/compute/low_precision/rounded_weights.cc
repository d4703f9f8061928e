#include "device/cpu/compute/low_precision/rounded_weights.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/numbers/rounding.h"
#include "base/status.h"
#include "device/cpu/compute/matmul/gemm.h"
#include "device/float_conversion.h"

namespace larder {
namespace {

// The sums of a band of rows with a panel stay in the second-level cache.
constexpr int64_t kWidestRoundedPanel = 256;

// The codes of the columns [first, first + count), in row-major order. Each column has its own
// scale, which is NaN if a weight is not finite.
std::vector<int8_t> QuantizePanel(const Matrix<const float>& from, int64_t first, int64_t count,
                                  RoundedWeights& weights) {
  const float last_code = FindProductInstructions().byte_dot_products ? 127 : 64;
  std::vector<int8_t> codes(weights.depth * count);
  for (int64_t j = 0; j < count; ++j) {
    float largest = std::numeric_limits<float>::min() * last_code;
    bool is_finite = true;
    for (int64_t i = 0; i < weights.depth; ++i) {
      largest = std::max(largest, std::abs(from(i, first + j)));
      is_finite &= std::isfinite(from(i, first + j));
    }
    int32_t sum = 0;
    for (int64_t i = 0; is_finite && i < weights.depth; ++i)
      sum += codes[i * count + j] =
          static_cast<int8_t>(std::rint(from(i, first + j) / largest * last_code));
    weights.scales.push_back(is_finite ? largest / last_code
                                       : std::numeric_limits<float>::quiet_NaN());
    weights.code_sums.push_back(sum);
  }
  return codes;
}

template <typename Element>
std::vector<Element> RoundPanel(const Matrix<const float>& from, int64_t depth, int64_t first,
                                int64_t count) {
  std::vector<Element> values;
  values.reserve(depth * count);
  for (int64_t i = 0; i < depth; ++i) {
    for (int64_t j = 0; j < count; ++j)
      values.push_back(static_cast<Element>(Bfloat16(from(i, first + j))));
  }
  return values;
}

}  // namespace

absl::StatusOr<RoundedWeights> RoundedWeights::Make(Precision precision,
                                                    absl::Span<const TensorView> constants) {
  const TensorView& matrix = constants[0];
  const int64_t n = matrix.sizes[1];
  RoundedWeights weights = {.depth = matrix.sizes[0], .bias = std::vector<float>(n)};
  if (precision == Precision::kBfloat16)
    weights.type = FindProductInstructions().bfloat16 ? DType::kBfloat16 : DType::kFloat32;
  // An even number of panels divides evenly among threads more often.
  const auto panel_count = static_cast<int64_t>(RoundUp(CeilDiv(n, kWidestRoundedPanel), 2));
  weights.panel_width = static_cast<int64_t>(RoundUp(CeilDiv(n, panel_count), kPanelWidth));

  const Matrix<const float> from = {static_cast<const float*>(matrix.data), matrix.strides[0],
                                    matrix.strides[1]};
  for (int64_t first = 0; first < n; first += weights.panel_width) {
    const int64_t count = std::min(weights.panel_width, n - first);
    const auto pack = [&](const auto& elements) {
      return OneDnnProduct::Pack(weights.type, weights.depth, count, elements.data());
    };
    LARDER_ASSIGN_OR_RETURN(weights.panels.emplace_back(),
                            weights.type == DType::kInt8
                                ? pack(QuantizePanel(from, first, count, weights))
                            : weights.type == DType::kBfloat16
                                ? pack(RoundPanel<Bfloat16>(from, weights.depth, first, count))
                                : pack(RoundPanel<float>(from, weights.depth, first, count)));
  }
  for (int64_t j = 0; constants.size() > 1 && j < n; ++j)
    weights.bias[j] = static_cast<const float*>(constants[1].data)[j * constants[1].strides[0]];
  return weights;
}

}  // namespace larder
