// The slot index against a std::map, over random inserts and erases.

#include "ps/internal/cache/slot_index.h"

#include <cstdint>
#include <map>
#include <random>
#include <vector>

#include "gtest/gtest.h"

namespace larder::ps {
namespace {

TEST(SlotIndexTest, AgreesWithAMap) {
  std::mt19937_64 random(1);
  SlotIndex index;
  for (const uint32_t capacity : {1, 2, 7, 64}) {
    SCOPED_TRACE(capacity);
    index.Reset(capacity);
    // Each key has the slot of its own number. Some keys share a hash, and some start probing at
    // the last entry, so that their runs wrap around.
    std::vector<uint64_t> hashes(2 * capacity);
    for (uint32_t key = 0; key < hashes.size(); ++key) {
      hashes[key] = random();
      if (key % 4 == 1) hashes[key] |= uint64_t{0xffff} << 48;
      if (key % 4 == 3) hashes[key] = hashes[random() % key];
    }

    std::map<uint32_t, uint64_t> present;  // The hash of each key in the index.
    for (int step = 0; step < 2000; ++step) {
      const auto changed = static_cast<uint32_t>(random() % hashes.size());
      if (const auto entry = present.extract(changed)) {
        index.Erase(entry.mapped(), changed);
      } else if (present.size() < capacity) {
        index.Insert(hashes[changed], changed);
        present[changed] = hashes[changed];
      }
      for (uint32_t key = 0; key < hashes.size(); ++key) {
        const uint32_t found = index.Find(hashes[key], [&](uint32_t slot) { return slot == key; });
        ASSERT_EQ(found, present.contains(key) ? key : kNoSlot) << "step " << step;
      }
    }
  }
}

}  // namespace
}  // namespace larder::ps
