// The operands of one launch of the RowProduct kernel, as matrices. The rows of x are called
// queries.

#ifndef LARDER_DEVICE_CPU_COMPUTE_ROW_PRODUCT_OPERANDS_H_
#define LARDER_DEVICE_CPU_COMPUTE_ROW_PRODUCT_OPERANDS_H_

#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "absl/types/span.h"
#include "device/cpu/compute/matmul/gemm.h"
#include "device/cpu/compute/reduction/shortlist.h"
#include "device/kernel_spec.h"
#include "device/tensor.h"

namespace larder {

// Covers a range of the launch's queries, and counts them from the start of that range. The spec
// and the views must outlive this object.
class RowProductOperands {
 public:
  RowProductOperands(const RowProductSpec& spec, absl::Span<const TensorView> inputs,
                     const TensorView& output)
      : spec_(&spec), inputs_(inputs), output_(&output), queries_(inputs[0].sizes[0]) {}

  RowProductOperands OfQueries(int64_t begin, int64_t end) const {
    RowProductOperands part = *this;
    part.first_query_ += begin;
    part.queries_ = end - begin;
    return part;
  }

  int64_t queries() const { return queries_; }
  int64_t rows() const { return inputs_[1].sizes[0]; }
  int64_t depth() const { return inputs_[1].sizes[1]; }
  // Zero if all scores are kept.
  int64_t k() const { return spec_->keep == RowProductSpec::Keep::kAll ? 0 : output_->sizes[2]; }
  bool keeps_smallest() const { return spec_->keep == RowProductSpec::Keep::kSmallest; }
  absl::Span<const MapOp> adjustments() const { return spec_->adjustments; }

  // The stride of an axis of length 1 is arbitrary, so the column strides are not the views'.
  Matrix<const float> x() const { return RowsOf<const float>(inputs_[0]).From(first_query_, 0); }
  Matrix<const float> matrix() const { return RowsOf<const float>(inputs_[1]); }
  Matrix<float> all_scores() const { return RowsOf<float>(*output_).From(first_query_, 0); }

  // Has an element for each query and each row of the matrix.
  Matrix<const float> OperandOf(size_t adjustment) const {
    const TensorView& view = inputs_[2 + adjustment];
    return Matrix<const float>{static_cast<const float*>(view.data), view.strides[0],
                               view.strides[1]}
        .From(first_query_, 0);
  }

  // `keys` start with the query's best k, in order, as a FloatShortlist makes them.
  void WriteBest(int64_t query, absl::Span<const uint64_t> keys) const {
    const Matrix<float> best = {
        static_cast<float*>(output_->data) + (first_query_ + query) * output_->strides[0],
        output_->strides[1], output_->strides[2]};
    for (int64_t i = 0; i < k(); ++i) {
      const float score = FloatShortlist::ValueOf(keys[i]);
      const auto [quotient, remainder] =
          std::div(FloatShortlist::PositionOf(keys[i]), RowProductSpec::kPositionBase);
      // Unlike a negation, the subtraction gives no negative zero.
      best(0, i) = keeps_smallest() ? 0.0F - score : score;
      best(1, i) = static_cast<float>(quotient);
      best(2, i) = static_cast<float>(remainder);
    }
  }

 private:
  template <typename T>
  static Matrix<T> RowsOf(const TensorView& view) {
    return {static_cast<T*>(view.data), view.strides[0]};
  }

  const RowProductSpec* spec_;
  absl::Span<const TensorView> inputs_;
  const TensorView* output_;
  int64_t first_query_ = 0;
  int64_t queries_;
};

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_ROW_PRODUCT_OPERANDS_H_
