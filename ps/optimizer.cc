#include "ps/optimizer.h"

#include <cmath>

#include "device/update_row.h"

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

int64_t Optimizer::StateWidth(int64_t width) const { return larder::StateWidth(kind, width); }

absl::Status Optimizer::Validate() const {
  if (!(learning_rate >= 0 && std::isfinite(static_cast<float>(learning_rate))))
    return absl::InvalidArgumentError("the learning rate must be finite and not negative");
  if (!(weight_decay >= 0 && std::isfinite(static_cast<float>(weight_decay))))
    return absl::InvalidArgumentError("the weight decay must be finite and not negative");
  if (kind != Kind::kSgd && !(static_cast<float>(epsilon) > 0))
    return absl::InvalidArgumentError("epsilon must be positive");
  if (!(beta1 >= 0 && beta1 < 1 && beta2 >= 0 && beta2 < 1))
    return absl::InvalidArgumentError("the betas must lie in [0, 1)");
  return absl::OkStatus();
}

UpdateRule Optimizer::RuleForStep(int64_t step) const {
  return {.kind = kind,
          .rate = static_cast<float>(RateAt(*this, step)),
          .epsilon = static_cast<float>(epsilon),
          .mean_share = static_cast<float>(1 - beta1),
          .square_share = static_cast<float>(1 - beta2),
          .weight_decay = static_cast<float>(weight_decay)};
}

}  // namespace larder::ps
