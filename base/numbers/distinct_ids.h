// Numbers the distinct ids of a list, in the order in which they first occur.

#ifndef LARDER_BASE_NUMBERS_DISTINCT_IDS_H_
#define LARDER_BASE_NUMBERS_DISTINCT_IDS_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "base/numbers/hash.h"

namespace larder {

// Keeps its memory from one list to the next. Thread-compatible.
class DistinctIds {
 public:
  // Starts a list of at most `count` ids, which must be fewer than 2^32.
  void Reset(size_t count) {
    ids_.clear();
    index_.assign(std::bit_ceil(3 * count), kEmpty);
  }

  // Returns the id's position in ids(), after appending the id if it is new.
  uint32_t Add(int64_t id) {
    const size_t mask = index_.size() - 1;
    size_t at = Mix(id) & mask;
    while (index_[at] != kEmpty && ids_[index_[at]] != id) at = (at + 1) & mask;
    if (index_[at] == kEmpty) {
      index_[at] = static_cast<uint32_t>(ids_.size());
      ids_.push_back(id);
    }
    return index_[at];
  }

  absl::Span<const int64_t> ids() const { return ids_; }

 private:
  static constexpr uint32_t kEmpty = ~uint32_t{0};

  std::vector<int64_t> ids_;
  std::vector<uint32_t> index_;  // A hash table of positions in `ids_`, with linear probing.
};

}  // namespace larder

#endif  // LARDER_BASE_NUMBERS_DISTINCT_IDS_H_
