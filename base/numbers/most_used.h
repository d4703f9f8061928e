// Picks the most used items of a list in one pass, without sorting, for small use counts.

#ifndef LARDER_BASE_NUMBERS_MOST_USED_H_
#define LARDER_BASE_NUMBERS_MOST_USED_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <ranges>

namespace larder {

// Among items that are used equally often, the earlier ones are picked. Thread-compatible.
template <size_t kCounts>
class MostUsed {
 public:
  // Picks `count` items. `histogram` says how many of the list's items have each use count.
  MostUsed(const std::array<int64_t, kCounts>& histogram, int64_t count) : left_(histogram) {
    for (int64_t& left : std::views::reverse(left_)) {
      left = std::clamp<int64_t>(count, 0, left);
      count -= left;
    }
  }

  // Whether the list's next item, which has this use count, is picked.
  bool Takes(uint8_t uses) { return left_[uses]-- > 0; }

 private:
  std::array<int64_t, kCounts> left_;
};

}  // namespace larder

#endif  // LARDER_BASE_NUMBERS_MOST_USED_H_
