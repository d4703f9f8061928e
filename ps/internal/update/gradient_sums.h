// Sums one table's gradients by id, so that an optimizer step updates each row once. The order of
// the additions is fixed, which makes the sums reproducible bit for bit.

#ifndef LARDER_PS_INTERNAL_UPDATE_GRADIENT_SUMS_H_
#define LARDER_PS_INTERNAL_UPDATE_GRADIENT_SUMS_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/numbers/distinct_ids.h"
#include "ps/table_gradients.h"

namespace larder::ps {

// Keeps its memory from step to step. Thread-compatible.
class GradientSums {
 public:
  // Replaces the sums. Each sum starts at zero, and gradients are added in the order of `parts` and
  // of their ids. InvalidArgument if a part's spans do not fit each other or a sum is not finite.
  // A single part that `is_summed` is not copied, and must outlive the use of the sums.
  absl::Status Compute(absl::Span<const TableGradients* const> parts, int64_t width);

  // Compute in two halves, for gradients that arrive over time. Add accepts sums that are not
  // finite, and adds nothing if it fails.
  void Reset(int64_t width);
  absl::Status Add(absl::Span<const TableGradients* const> parts);

  void Scale(float factor);
  // The L2 norm of all sums. It reads only the sums that have changed since the last call.
  double Norm();

  int64_t width() const { return width_; }
  // The distinct ids, in the order in which they first occur.
  absl::Span<const int64_t> ids() const { return summed_ ? summed_->ids : distinct_.ids(); }
  // A row of `width` floats for each of ids().
  const float* sums() const { return summed_values_ ? summed_values_ : sums_.data(); }

 private:
  void MakeRoom(size_t count);
  void AddPart(const TableGradients& part, const uint32_t* places, int64_t width);

  int64_t width_ = 0;
  const TableGradients* summed_ = nullptr;
  const float* summed_values_ = nullptr;  // Those of `summed_`, until they are scaled.
  DistinctIds distinct_;
  size_t capacity_ = 0;         // Of `distinct_`.
  std::vector<float> squares_;  // Each sum's squared norm, or a negative number if it is unknown.
  std::vector<float> sums_;
  std::vector<uint32_t> places_;  // For each id of the parts, its index in ids().
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_UPDATE_GRADIENT_SUMS_H_
