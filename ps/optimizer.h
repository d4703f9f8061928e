// Describes a sparse optimizer, with the formulas and defaults of PyTorch's SGD, Adagrad and
// SparseAdam, and of FBGEMM's row-wise Adagrad. An Optimizer is a plain value that holds only
// settings, and may be read from any thread. The optimizer's state is stored with each row.
// Validate reports bad settings.

#ifndef LARDER_PS_OPTIMIZER_H_
#define LARDER_PS_OPTIMIZER_H_

#include <array>
#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "device/row_kernels.h"

namespace larder::ps {

// The names that users give, in the order of Optimizer::Kind.
inline constexpr std::array<std::string_view, 4> kOptimizerNames = {"sgd", "adagrad", "adam",
                                                                    "rowwise_adagrad"};

// Only the kind must stay the same from one step to the next.
struct Optimizer {
  using Kind = UpdateRule::Kind;

  static Optimizer Sgd(double rate) { return {Kind::kSgd, rate}; }
  static Optimizer Adagrad(double rate) { return {Kind::kAdagrad, rate, 1e-10}; }
  static Optimizer Adam(double rate) { return {Kind::kAdam, rate, 1e-8}; }
  // Keeps one number for each row: the sum of the mean squares of the row's gradients.
  static Optimizer RowWiseAdagrad(double rate) { return {Kind::kRowWiseAdagrad, rate, 1e-8}; }

  // The TableSchema::state_width that rows of this width need. The state starts as zeros.
  int64_t StateWidth(int64_t width) const;

  // InvalidArgument for a negative or infinite rate or decay, a beta outside [0, 1), or an epsilon
  // that is needed and not positive.
  absl::Status Validate() const;

  // What a step does to each row that has a gradient. `step` counts the table's steps from 1.
  UpdateRule RuleForStep(int64_t step) const;

  Kind kind = Kind::kSgd;
  double learning_rate = 0;
  double epsilon = 0;
  double beta1 = 0.9;
  double beta2 = 0.999;
  // An L2 penalty: this multiple of a row is added to its gradient, in the steps where it has one.
  double weight_decay = 0;
};

}  // namespace larder::ps

#endif  // LARDER_PS_OPTIMIZER_H_
