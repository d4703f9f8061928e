#include "ps/warm_up.h"

#include <algorithm>
#include <functional>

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
  for (size_t tier = 0; WarmTier(tier);) ++tier;
}

bool WarmUp::WarmTier(size_t tier) {
  size_t count = 0;
  const bool has_tier = table_->With([&](TableState& table) {
    if (tier == table.tiers().size()) return false;
    count = table.tiers()[tier]->MakeRoomForWarmUp(ids_.size());
    return true;
  });
  if (!has_tier) return false;
  const absl::Span<UsedId> chosen = absl::MakeSpan(ids_).first(count);
  std::ranges::nth_element(ids_, ids_.begin() + std::ssize(chosen), std::greater(), &UsedId::uses);
  const auto id_of = [](const UsedId& used) { return used.id; };
  std::ranges::sort(chosen, {}, id_of);
  count = std::ranges::unique(chosen, {}, id_of).begin() - chosen.begin();
  for (size_t first = 0; first < count; first += kRowsPerWarmUpBlock) {
    const auto warm_block = [&](TableState& table) {
      if (table.resident()) return false;
      // Running batches may have held up the growth.
      table.tiers()[tier]->MakeRoomForWarmUp(count - first);
      const auto block = chosen.first(count).subspan(first, kRowsPerWarmUpBlock);
      return table.tiers()[tier]->Warm(block, table.adapter()).ok();
    };
    if (!table_->With(warm_block)) return false;
  }
  return true;
}

}  // namespace larder::ps
