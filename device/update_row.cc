#include "device/update_row.h"

#include <array>
#include <cmath>
#include <numeric>

namespace larder {
namespace {

// Separate running sums let the compiler use vectors without changing the order of the additions.
float MeanSquare(int64_t width, const auto& gradient_at) {
  constexpr int64_t kLanes = kRowWiseSums;
  if (width == 0) return 0;
  std::array<float, kLanes> sums = {};
  int64_t i = 0;
  for (; i + kLanes <= width; i += kLanes) {
    for (int64_t lane = 0; lane < kLanes; ++lane)
      sums[lane] += gradient_at(i + lane) * gradient_at(i + lane);
  }
  for (; i < width; ++i) sums[i % kLanes] += gradient_at(i) * gradient_at(i);
  return std::accumulate(sums.begin(), sums.end(), 0.0F) / static_cast<float>(width);
}

void Update(const UpdateRule rule, int64_t width, const auto& gradient_at, float* record) {
  float* const state = record + width;
  switch (rule.kind) {
    case UpdateRule::Kind::kSgd:
      for (int64_t i = 0; i < width; ++i) record[i] -= rule.rate * gradient_at(i);
      return;
    case UpdateRule::Kind::kAdagrad:
      for (int64_t i = 0; i < width; ++i) {
        const float gradient = gradient_at(i);
        state[i] += gradient * gradient;
        record[i] -= rule.rate * (gradient / (std::sqrt(state[i]) + rule.epsilon));
      }
      return;
    case UpdateRule::Kind::kAdam:
      for (int64_t i = 0; i < width; ++i) {
        const float gradient = gradient_at(i);
        float& mean = state[i];
        float& square = state[width + i];
        mean += (gradient - mean) * rule.mean_share;
        square += (gradient * gradient - square) * rule.square_share;
        record[i] -= rule.rate * (mean / (std::sqrt(square) + rule.epsilon));
      }
      return;
    case UpdateRule::Kind::kRowWiseAdagrad:
      *state += MeanSquare(width, gradient_at);
      const float rate = rule.rate / (std::sqrt(*state) + rule.epsilon);
      for (int64_t i = 0; i < width; ++i) record[i] -= rate * gradient_at(i);
      return;
  }
}

}  // namespace

void UpdateRow(const UpdateRule& rule, int64_t width, const float* gradient, float* record) {
  const float decay = rule.weight_decay;
  if (decay == 0) {
    Update(rule, width, [=](int64_t i) { return gradient[i]; }, record);
  } else {
    Update(rule, width, [=](int64_t i) { return gradient[i] + decay * record[i]; }, record);
  }
}

}  // namespace larder
