// Divides a table's ids among several workers. Each run of `count` consecutive ids gives one id to
// every shard, and the run's number is that id's *slot* in the shard. So the slots of a dense table
// are dense too. Each run is rotated by a hash of its number, which keeps the shards even when ids
// follow a pattern, such as being multiples of `count`.
//
// Checkpoints hold rows by slot, so this mapping must never change. A Shard is a plain value.

#ifndef LARDER_PS_TRAINABLE_SHARD_H_
#define LARDER_PS_TRAINABLE_SHARD_H_

#include <cstdint>

#include "base/numbers/hash.h"

namespace larder::ps {

// The default is the whole table, whose slots are its ids.
struct Shard {
  struct Place {
    uint32_t shard = 0;
    int64_t slot = 0;
  };

  Place PlaceOf(int64_t id) const {
    const auto slot = static_cast<int64_t>(static_cast<uint64_t>(id) / count);
    const uint64_t turned = static_cast<uint64_t>(id) % count + RotationOf(slot);
    return {static_cast<uint32_t>(turned < count ? turned : turned - count), slot};
  }

  // The id that this shard keeps in `slot`. For a dense table's last slot, that id may lie beyond
  // the table.
  int64_t IdOf(int64_t slot) const {
    return static_cast<int64_t>(static_cast<uint64_t>(slot) * count +
                                (uint64_t{index} + count - RotationOf(slot)) % count);
  }

  // How many slots each shard of a dense table has.
  int64_t SlotsFor(int64_t rows) const { return rows > 0 ? (rows - 1) / count + 1 : rows; }

  friend bool operator==(const Shard&, const Shard&) = default;

  uint32_t index = 0;
  uint32_t count = 1;

 private:
  uint64_t RotationOf(int64_t slot) const {
    constexpr uint64_t kSalt = 0x7368617264;  // Differs from the salts of caches and stores.
    return BucketOf(HashOf(kSalt, slot), count);
  }
};

}  // namespace larder::ps

#endif  // LARDER_PS_TRAINABLE_SHARD_H_
