#include "ps/internal/cache/slot_index.h"

#include <cstdint>
#include <map>
#include <random>

#include "gtest/gtest.h"

namespace larder::ps {
namespace {

// Few buckets make ids overflow and wrap around, and wide ids share their low bits.
TEST(SlotIndexTest, AgreesWithAMap) {
  std::mt19937_64 random(1);
  for (const uint32_t capacity : {1, 6, 11, 100}) {
    const bool wide = capacity % 2 == 0;
    SlotIndex index(2 * capacity, wide);
    const auto id_in = [&](uint32_t slot) {
      return wide ? int64_t{slot % 7} - (int64_t{slot / 7} << 32) : slot;
    };
    std::map<int64_t, uint32_t> slots;
    for (int step = 0; step < 2000; ++step) {
      const auto changed = static_cast<uint32_t>(random() % (2 * capacity));
      if (!slots.contains(id_in(changed))) {
        index.Insert(id_in(changed), {.slot = slots[id_in(changed)] = changed}, 1);
      } else if (random() % 8 == 0) {
        index.Erase(index.Find(id_in(changed)));
        slots.erase(id_in(changed));
      }
      std::map<int64_t, uint32_t> found;
      for (uint32_t slot = 0; slot < 2 * capacity; ++slot) {
        if (const SlotIndex::Place place = index.Find(id_in(slot)))
          found[id_in(slot)] = place.entry.slot;
      }
      ASSERT_EQ(found, slots) << capacity << " slots, step " << step;
    }
  }
}

}  // namespace
}  // namespace larder::ps
