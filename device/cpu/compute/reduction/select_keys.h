// Selects and sorts the lowest of some distinct integer keys. The order of scores is unpredictable,
// so the standard algorithms spend most of their time on mispredicted branches. These partition
// without branching, and leave only adverse orders to the standard algorithms.

#ifndef LARDER_DEVICE_CPU_COMPUTE_REDUCTION_SELECT_KEYS_H_
#define LARDER_DEVICE_CPU_COMPUTE_REDUCTION_SELECT_KEYS_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/types/span.h"

namespace larder {
namespace select_keys_internal {

inline int RoundsFor(size_t count) { return 3 * static_cast<int>(std::bit_width(count)); }

// Moves a middling key to its place in the order, with the lower keys before it, and returns that
// place. The range is not empty.
template <typename Key>
Key* Partition(Key* begin, Key* end) {
  const auto lower = [](Key* a, Key* b) { return *a < *b ? a : b; };
  const auto higher = [](Key* a, Key* b) { return *a < *b ? b : a; };
  Key* const last = end - 1;
  Key* const early = begin + (end - begin) / 4;
  Key* const middle = begin + (end - begin) / 2;
  std::swap(*last, *higher(lower(early, middle), lower(higher(early, middle), last)));
  const Key pivot = *last;
  Key* place = begin;
  for (Key* next = begin; next < last; ++next) {
    const Key key = *next;
    *next = *place;
    *place = key;
    place += static_cast<int>(key < pivot);
  }
  std::swap(*place, *last);
  return place;
}

template <typename Key>
void Sort(Key* begin, Key* end, int rounds) {
  constexpr int kFew = 8;
  for (; end - begin > kFew; --rounds) {
    if (rounds == 0) return std::sort(begin, end);
    Key* const place = Partition(begin, end);
    Sort(place + 1, end, rounds - 1);
    end = place;
  }
  // A key's place is the number of lower keys.
  std::array<Key, kFew> few;
  few.fill(~Key{0});
  const ptrdiff_t count = end - begin;
  std::copy(begin, end, few.begin());
  for (ptrdiff_t i = 0; i < count; ++i) {
    int place = 0;
#pragma GCC unroll 8
    for (const Key other : few) place += static_cast<int>(other < few[i]);
    begin[place] = few[i];
  }
}

}  // namespace select_keys_internal

// Moves between `least` and `most` of the lowest keys to the front, the highest of them last, and
// returns how many. Needs 1 <= least <= most, and at least `least` keys.
template <typename Key>
int64_t SelectLowest(absl::Span<Key> keys, int64_t least, int64_t most) {
  Key* begin = keys.begin();
  Key* end = keys.end();
  for (int rounds = select_keys_internal::RoundsFor(keys.size()); rounds > 0; --rounds) {
    Key* const place = select_keys_internal::Partition(begin, end);
    const int64_t count = place + 1 - keys.begin();
    if (count < least) {
      begin = place + 1;
    } else if (count > most) {
      end = place;
    } else {
      return count;
    }
  }
  std::nth_element(begin, keys.begin() + least - 1, end);
  return least;
}

// Moves the lowest `count` keys to the front, in ascending order.
template <typename Key>
void SortLowest(absl::Span<Key> keys, int64_t count) {
  const int64_t most = count + count / 8 + 2;
  count = std::ssize(keys) > most ? SelectLowest(keys, count, most) : std::ssize(keys);
  select_keys_internal::Sort(keys.begin(), keys.begin() + count,
                             select_keys_internal::RoundsFor(keys.size()));
}

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_REDUCTION_SELECT_KEYS_H_
