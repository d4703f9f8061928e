// A filter that lets a RocksDB database skip the reads of records that were never written.

#ifndef LARDER_PS_STORE_ROCKSDB_WRITTEN_FILTER_H_
#define LARDER_PS_STORE_ROCKSDB_WRITTEN_FILTER_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/numbers/hash.h"

namespace larder::ps {

// A Bloom filter of 8 MiB with one hash function, for a database that began empty. A query tests
// one bit, whereas RocksDB would consult each of its files. Thread-safe.
class WrittenFilter {
 public:
  void Add(size_t table, int64_t id) {
    const size_t bit = BitOf(table, id);
    words_[bit / 64].fetch_or(uint64_t{1} << (bit % 64), std::memory_order_relaxed);
  }

  bool MayContain(size_t table, int64_t id) const {
    const size_t bit = BitOf(table, id);
    return (words_[bit / 64].load(std::memory_order_relaxed) >> (bit % 64) & 1) != 0;
  }

 private:
  static constexpr size_t kBits = size_t{1} << 26;

  // Consecutive ids get consecutive bits, so a dense table's ids seldom collide and touch few
  // pages.
  static size_t BitOf(size_t table, int64_t id) {
    const auto number = static_cast<uint64_t>(id);
    return (HashOf(table, static_cast<int64_t>(number / kBits)) + number) % kBits;
  }

  std::array<std::atomic<uint64_t>, kBits / 64> words_{};
};

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_ROCKSDB_WRITTEN_FILTER_H_
