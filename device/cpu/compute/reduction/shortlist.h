// Keeps the best k of a line of elements that arrive in order, as TopKSpec ranks them. The k-th
// best element so far is a threshold that few later elements beat. The elements that do are
// collected, and the threshold is tightened whenever enough have been collected to pay for a
// selection. So a line takes linear time, whatever the order of its elements.

#ifndef LARDER_DEVICE_CPU_COMPUTE_REDUCTION_SHORTLIST_H_
#define LARDER_DEVICE_CPU_COMPUTE_REDUCTION_SHORTLIST_H_

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "absl/types/span.h"
#include "device/cpu/compute/reduction/select_keys.h"

namespace larder {

// An element is stored as one integer, its key, with its rank in the upper half and its position in
// the lower half. Better elements have lower keys, and no two keys are equal. The larger element is
// the better one, so a caller that wants the smallest passes each element through Reversed.
template <typename T, typename Key>
class Shortlist {
 public:
  using Half = std::conditional_t<sizeof(Key) == sizeof(uint64_t), uint32_t, uint64_t>;

  // The most calls of Add between two calls of TightenIfFull.
  static constexpr int64_t kBlock = 64;

  static int64_t CapacityFor(int64_t k, int64_t length) {
    return std::min(FullAt(k) + kBlock, length);
  }

  // `keys` has room for CapacityFor(k, the line's length), and `k` is positive.
  Shortlist(int64_t k, Key* keys) : keys_(keys), k_(k), full_at_(FullAt(k)) {}

  // Reverses the order of numbers, and keeps NaN.
  static T Reversed(T x) {
    if constexpr (std::is_floating_point_v<T>) {
      return -x;
    } else {
      return ~x;
    }
  }

  static Key KeyOf(T x, int64_t position) {
    return static_cast<Key>(~Ascending(x)) << kHalfBits | static_cast<Key>(position);
  }

  static int64_t PositionOf(Key key) { return static_cast<int64_t>(static_cast<Half>(key)); }

  // A key does not keep the sign of a zero or the payload of a NaN.
  static T ValueOf(Key key) {
    const auto ascending = static_cast<Bits>(~(key >> kHalfBits));
    if constexpr (std::is_floating_point_v<T>) {
      return std::bit_cast<T>(ascending >= kSign ? ascending - kSign : Bits{0} - ascending);
    } else {
      return std::bit_cast<T>(static_cast<Bits>(ascending ^ kSign));
    }
  }

  int64_t k() const { return k_; }

  // An element that is at most the threshold need not be added. Until there is a threshold, that of
  // floats is NaN, which no element is at most.
  bool has_threshold() const { return has_threshold_; }
  T threshold() const { return threshold_; }
  // The caller promises that at least k elements of the line are above `threshold`.
  void set_threshold(T threshold) {
    threshold_ = threshold;
    has_threshold_ = true;
  }

  void Add(T x, int64_t position) { keys_[count_++] = KeyOf(x, position); }

  // Returns whether the threshold has moved. A later element that equals the threshold loses the
  // tie, so it need not be added either.
  bool TightenIfFull() {
    if (count_ < full_at_) return false;
    count_ = SelectLowest(keys(), k_, k_ + k_ / 4);
    set_threshold(ValueOf(keys_[count_ - 1]));
    return true;
  }

  // The best k elements so far, and perhaps others, in no order.
  absl::Span<Key> keys() const { return {keys_, static_cast<size_t>(count_)}; }

 private:
  using Bits = std::conditional_t<sizeof(T) == sizeof(uint32_t), uint32_t, uint64_t>;

  static constexpr int kHalfBits = std::numeric_limits<Half>::digits;
  static constexpr Bits kSign = Bits{1} << (std::numeric_limits<Bits>::digits - 1);

  static int64_t FullAt(int64_t k) { return k + std::max<int64_t>(k, 16); }

  static Bits Ascending(T x) {
    const auto bits = std::bit_cast<Bits>(x);
    if constexpr (std::is_floating_point_v<T>) {
      const Bits number = bits >= kSign ? Bits{0} - bits : bits + kSign;
      return std::isnan(x) ? ~Bits{0} : number;
    } else {
      return bits ^ kSign;
    }
  }

  Key* keys_;
  int64_t k_;
  int64_t full_at_;
  int64_t count_ = 0;
  T threshold_ = std::numeric_limits<T>::quiet_NaN();
  bool has_threshold_ = false;
};

// For lines of float32 whose positions fit in 32 bits.
using FloatShortlist = Shortlist<float, uint64_t>;

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_REDUCTION_SHORTLIST_H_
