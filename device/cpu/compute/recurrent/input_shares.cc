#include "device/cpu/compute/recurrent/input_shares.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace larder {
namespace {

// The shares of this many repeated inputs stay in the L2 cache beside the weights.
int64_t MostRepeatedInputs(const GateWeights& weights, int64_t count) {
  constexpr int64_t kCachedFloats = 1 << 17;
  // A smaller product takes little longer than the search for an equal input.
  constexpr int64_t kFewestWeights = 1 << 13;
  if (weights.depth() * weights.columns() < kFewestWeights) return 0;
  return std::min(kCachedFloats / weights.columns(), count / 2);
}

}  // namespace

int64_t InputShares::ScratchSize(const GateWeights& weights, int64_t count) {
  return kMostAtOnce * weights.depth() +
         (kMostAtOnce + MostRepeatedInputs(weights, count)) * weights.columns();
}

InputShares::InputShares(const GateWeights& weights, absl::Span<const float* const> inputs,
                         int64_t stride, float* scratch)
    : weights_(weights),
      inputs_(inputs),
      stride_(stride),
      queue_(scratch),
      latest_shares_(queue_ + kMostAtOnce * weights.depth()),
      repeated_shares_(latest_shares_ + kMostAtOnce * weights.columns()),
      shares_(inputs.size()) {
  if (stride == 1) ShareRepeatedInputs();
}

void InputShares::ShareRepeatedInputs() {
  // The search starts afresh after this many distinct inputs, so that its map stays in the cache.
  constexpr int64_t kMostRemembered = 4096;
  // The search ends if fewer inputs repeat than one in kRareRepeats, as with a second layer's.
  constexpr int64_t kTrialInputs = 256;
  constexpr int64_t kRareRepeats = 8;
  const int64_t count = std::ssize(inputs_);
  int64_t room = MostRepeatedInputs(weights_, count);
  if (room == 0) return;

  absl::flat_hash_map<std::string_view, int64_t> first_uses(std::min(count, kMostRemembered));
  float* to = repeated_shares_;
  for (int64_t i = 0, repeats = 0; i < count && i < kTrialInputs + kRareRepeats * repeats; ++i) {
    const std::string_view bytes(reinterpret_cast<const char*>(inputs_[i]),
                                 weights_.depth() * sizeof(float));
    if (std::ssize(first_uses) == kMostRemembered) first_uses.clear();
    const auto [found, is_new] = first_uses.try_emplace(bytes, i);
    if (is_new) continue;
    const float*& share = shares_[found->second];
    if (share == nullptr) {
      if (room == 0) continue;
      --room;
      share = Queue(inputs_[i], to);
      if (queued_ == kMostAtOnce)
        Multiply(std::exchange(to, to + kMostAtOnce * weights_.columns()));
    }
    shares_[i] = share;
    ++repeats;
  }
  Multiply(to);
}

absl::Span<const float* const> InputShares::Next(int64_t count) {
  const int64_t first = std::exchange(next_, next_ + count);
  for (int64_t i = first; i < next_; ++i) {
    if (shares_[i] == nullptr) shares_[i] = Queue(inputs_[i], latest_shares_);
  }
  Multiply(latest_shares_);
  return absl::MakeConstSpan(shares_).subspan(first, count);
}

const float* InputShares::Queue(const float* input, float* to) {
  CopyRow(weights_.depth(), {queue_ + queued_ * weights_.depth()},
          Matrix<const float>{input, 0, stride_});
  return to + queued_++ * weights_.columns();
}

void InputShares::Multiply(float* to) {
  weights_.Multiply(std::exchange(queued_, 0), queue_, {to, weights_.columns()});
}

}  // namespace larder
