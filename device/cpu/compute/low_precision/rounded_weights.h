// A dense layer's weights in bfloat16 or int8, cut into panels of columns that threads can share
// out, with what is needed to turn the panels' sums into the layer's values.

#ifndef LARDER_DEVICE_CPU_COMPUTE_LOW_PRECISION_ROUNDED_WEIGHTS_H_
#define LARDER_DEVICE_CPU_COMPUTE_LOW_PRECISION_ROUNDED_WEIGHTS_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/cpu/compute/low_precision/onednn_product.h"
#include "device/kernel_spec.h"
#include "device/tensor.h"

namespace larder {

// Immutable once it is made, and so thread-safe.
struct RoundedWeights {
  // `constants` are those of a DenseSpec, and have at least one row and one column. Fails as
  // OneDnnProduct::Pack does.
  static absl::StatusOr<RoundedWeights> Make(Precision precision,
                                             absl::Span<const TensorView> constants);

  // int8 or bfloat16. Where the processor cannot multiply bfloat16, it is float32 instead, for
  // values that have been rounded to bfloat16.
  DType type = DType::kInt8;
  int64_t depth = 0;
  // Of each panel but the last.
  int64_t panel_width = 0;
  std::vector<std::unique_ptr<OneDnnProduct>> panels;
  // These have an entry for each column; see ColumnTerms.
  std::vector<float> bias;
  std::vector<float> scales;
  std::vector<int32_t> code_sums;
};

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_LOW_PRECISION_ROUNDED_WEIGHTS_H_
