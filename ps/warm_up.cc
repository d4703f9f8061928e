#include "ps/warm_up.h"

#include <algorithm>
#include <utility>

#include "base/numbers/most_used.h"

namespace larder::ps {
namespace {

// A change of stores waits for one block.
constexpr size_t kRowsPerWarmUpBlock = 4096;

}  // namespace

WarmUp::WarmUp(TableState& table, const HotRows& rows) : table_(table.ref()) {
  UseHistogram histogram = {};
  ids_.reserve(rows.ids.size());
  for (size_t i = 0; i < rows.ids.size(); ++i) {
    if (!table.schema().Admits(rows.ids[i])) continue;
    const auto uses =
        std::clamp<uint8_t>(i < rows.uses.size() ? rows.uses[i] : 1, 1, SlotIndex::kMaxUses);
    ids_.push_back({rows.ids[i], uses});
    ++histogram[uses];
  }
  for (TierTable* tier : table.tiers()) tier->BeginWarmUp(histogram);
}

WarmUp::~WarmUp() {
  table_->With([](TableState& table) {
    for (TierTable* tier : table.tiers()) tier->EndWarmUp();
    return true;
  });
}

void WarmUp::Run() {
  // Both tiers of a device may have listed an id.
  std::ranges::sort(ids_, {},
                    [](const UsedId& used) { return std::pair(int64_t{used.id}, -used.uses); });
  ids_.erase(std::ranges::unique(ids_, {}, [](const UsedId& used) { return used.id; }).begin(),
             ids_.end());
  for (size_t tier = 0; WarmTier(tier);) ++tier;
}

bool WarmUp::WarmTier(size_t tier) {
  int64_t room = 0;
  const bool has_tier = table_->With([&](TableState& table) {
    if (tier == table.tiers().size()) return false;
    room = static_cast<int64_t>(table.tiers()[tier]->MakeRoomForWarmUp(ids_.size()));
    return true;
  });
  if (!has_tier) return false;
  UseHistogram histogram = {};
  for (const UsedId& used : ids_) ++histogram[used.uses];
  MostUsed most_used(histogram, room);

  std::vector<UsedId> block;
  for (auto next = ids_.begin(); next != ids_.end(); block.clear()) {
    for (; next != ids_.end() && block.size() < kRowsPerWarmUpBlock; ++next) {
      if (most_used.Takes(next->uses)) block.push_back(*next);
    }
    const auto warm_block = [&](TableState& table) {
      if (table.resident()) return false;
      // Running batches may have held up the growth.
      table.tiers()[tier]->MakeRoomForWarmUp(block.size());
      return table.tiers()[tier]->Warm(block, table.adapter()).ok();
    };
    if (!block.empty() && !table_->With(warm_block)) return false;
  }
  return true;
}

}  // namespace larder::ps
