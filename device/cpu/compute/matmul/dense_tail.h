// The elementwise tail of a dense layer on the CPU (see DenseSpec). A tail that is a chain of sums,
// products, ReLUs and PReLUs becomes the product's epilogue, and is applied in registers. Any other
// tail is run by the map kernel, on blocks of the product that are still in the cache.

#ifndef LARDER_DEVICE_CPU_COMPUTE_MATMUL_DENSE_TAIL_H_
#define LARDER_DEVICE_CPU_COMPUTE_MATMUL_DENSE_TAIL_H_

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/thread_pool.h"
#include "device/compute_kernels.h"
#include "device/cpu/compute/matmul/gemm.h"
#include "device/kernel_spec.h"
#include "device/tensor.h"

namespace larder {

// A rectangle of a dense layer's output.
struct OutputBlock {
  int64_t row = 0;
  int64_t rows = 0;
  int64_t column = 0;
  int64_t columns = 0;
};

// Immutable, and so thread-safe.
class DenseTail {
 public:
  // `spec` is a well-formed tail, or empty.
  DenseTail(const MapSpec& spec, ThreadPool& pool);

  class Bound;

 private:
  static constexpr int kMaxLinks = 6;

  // One of the tail's operands, or else a constant.
  struct Source {
    std::optional<int> operand;
    float constant = 0;
  };

  // One step of a chain. kScaleNegatives is the right step only if `threshold` is zero.
  struct Link {
    EpilogueStep::Op op = EpilogueStep::Op::kAdd;
    Source source;
    Source threshold;
  };

  class ChainFinder;

  std::optional<std::vector<Link>> chain_;
  std::unique_ptr<Kernel> map_;
};

// A tail with the operands of one launch. The tail must outlive it. Thread-safe.
class DenseTail::Bound {
 public:
  using Steps = absl::InlinedVector<EpilogueStep, kMaxLinks>;

  // The output must not be empty.
  Bound(const DenseTail& tail, absl::Span<const TensorView> operands, bool may_be_epilogue);

  // Whether the tail is applied with StepsAt. Otherwise it is applied with Map.
  bool is_epilogue() const { return is_epilogue_; }

  // How many of the rows from `row` on, up to `most`, lie at equal distances in every operand.
  int64_t EvenRowsFrom(int64_t row, int64_t most) const;

  // The steps for one panel from (`row`, `column`) on, as far as EvenRowsFrom allows.
  Steps StepsAt(int64_t row, int64_t column) const;

  // Computes a block of the output. `products` and `results` start at the block's first element.
  absl::Status Map(const OutputBlock& block, Matrix<float> products, Matrix<float> results) const;

 private:
  void MergeRowAxes();
  bool SuitsEpilogue(const Link& link) const;
  // The source's value, if all its elements are one and the same.
  std::optional<float> ScalarOf(const Source& source) const;

  const DenseTail& tail_;
  // Each has the fewest axes of rows that all the operands allow, but at least one.
  absl::InlinedVector<TensorView, 8> operands_;
  // The length of the operands' last axis of rows, or 0 if that is their only one.
  int64_t run_length_ = 0;
  bool is_epilogue_ = false;
  // For each link whose source is a scalar, a panel's width of copies of the scalar.
  std::array<bool, kMaxLinks> is_scalar_ = {};
  alignas(64) std::array<std::array<float, kPanelWidth>, kMaxLinks> scalars_;
};

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_MATMUL_DENSE_TAIL_H_
