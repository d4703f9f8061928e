#include "flow/io/batches/input_values.h"

#include <cmath>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "absl/types/span.h"
#include "base/status.h"
#include "flow/tensors.h"

namespace larder {

absl::StatusOr<Tensor> ConvertForInput(const Tensor& values, const TensorSpec& input,
                                       RowOfElement row_of) {
  LARDER_ASSIGN_OR_RETURN(Tensor converted,
                          ConvertWithoutLoss(WithSignedKeys(input, values), input.type, row_of));
  // No other conversion rounds.
  if (input.holds_ids.empty() || values.type() != DType::kFloat64 || input.type != DType::kFloat32)
    return converted;
  const absl::Span<const double> given = values.values<double>();
  const absl::Span<const float> rounded = converted.values<float>();
  for (int64_t i = 0; i < std::ssize(given); ++i) {
    if (!input.HoldsIdAt(i) || std::isnan(given[i]) ||
        std::trunc(given[i]) == std::trunc(rounded[i]))
      continue;
    return absl::InvalidArgumentError(
        absl::StrFormat("row %d: %.17g is an id, which float32 would round to another; "
                        "export the model with integer inputs for its ids",
                        row_of(i), given[i]));
  }
  return converted;
}

}  // namespace larder
