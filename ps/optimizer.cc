#include "ps/optimizer.h"

#include <cmath>

namespace larder::ps {
namespace {

// Adam's bias correction is part of its rate.
double RateAt(const Optimizer& optimizer, int64_t step) {
  if (optimizer.kind != Optimizer::Kind::kAdam) return optimizer.learning_rate;
  const auto steps = static_cast<double>(step);
  return optimizer.learning_rate * std::sqrt(1 - std::pow(optimizer.beta2, steps)) /
         (1 - std::pow(optimizer.beta1, steps));
}

}  // namespace

int64_t Optimizer::StateWidth(int64_t width) const {
  return kind == Kind::kSgd ? 0 : kind == Kind::kAdagrad ? width : 2 * width;
}

absl::Status Optimizer::Validate() const {
  if (!(learning_rate >= 0 && std::isfinite(static_cast<float>(learning_rate))))
    return absl::InvalidArgumentError("the learning rate must be finite and not negative");
  if (kind != Kind::kSgd && !(static_cast<float>(epsilon) > 0))
    return absl::InvalidArgumentError("epsilon must be positive");
  if (!(beta1 >= 0 && beta1 < 1 && beta2 >= 0 && beta2 < 1))
    return absl::InvalidArgumentError("the betas must lie in [0, 1)");
  return absl::OkStatus();
}

OptimizerStep::OptimizerStep(const Optimizer& optimizer, int64_t step)
    : kind_(optimizer.kind),
      rate_(static_cast<float>(RateAt(optimizer, step))),
      epsilon_(static_cast<float>(optimizer.epsilon)),
      mean_share_(static_cast<float>(1 - optimizer.beta1)),
      square_share_(static_cast<float>(1 - optimizer.beta2)) {}

void OptimizerStep::Apply(absl::Span<const float> gradient, absl::Span<float> row,
                          absl::Span<float> state) const {
  const size_t width = row.size();
  switch (kind_) {
    case Optimizer::Kind::kSgd:
      for (size_t i = 0; i < width; ++i) row[i] -= rate_ * gradient[i];
      return;
    case Optimizer::Kind::kAdagrad:
      for (size_t i = 0; i < width; ++i) {
        state[i] += gradient[i] * gradient[i];
        row[i] -= rate_ * (gradient[i] / (std::sqrt(state[i]) + epsilon_));
      }
      return;
    case Optimizer::Kind::kAdam:
      for (size_t i = 0; i < width; ++i) {
        float& mean = state[i];
        float& square = state[width + i];
        mean += (gradient[i] - mean) * mean_share_;
        square += (gradient[i] * gradient[i] - square) * square_share_;
        row[i] -= rate_ * (mean / (std::sqrt(square) + epsilon_));
      }
      return;
  }
}

}  // namespace larder::ps
