#include "ps/internal/cache/budget.h"

#include <algorithm>
#include <utility>

namespace larder::ps {
namespace {

// A chunk is at most 1/kChunksPerBudget of the budget. Small slabs take smaller chunks, down to a
// size that still suits huge pages.
constexpr int64_t kChunksPerBudget = 16;
constexpr int64_t kFirstChunkCost = int64_t{4} << 20;
// A slab with traffic gets at least 1/kFloorShare of an even split, so that its ghost queue is
// large enough to give a useful estimate.
constexpr int64_t kFloorShare = 8;
constexpr int64_t kMinMissesPerPeriod = 256;
constexpr double kGhostHitDecay = 0.875;
// To take a chunk from another slab, a slab needs this many ghost hits, and this multiple of the
// other slab's gain.
constexpr double kMinGhostHits = 8;
constexpr double kMinAdvantage = 1.5;

// The hits that one more byte would have earned.
double GainOf(SlabAccount& account) {
  return account.ghost_hits /
         static_cast<double>(account.slab.ghost_queue().capacity() * account.slab.slot_cost());
}

}  // namespace

int64_t Budget::used() const {
  int64_t bytes = 0;
  for (const SlabAccount& account : accounts_) bytes += account.slab.cost();
  return bytes;
}

void Budget::set_limit(int64_t bytes) {
  limit_ = bytes;
  favoured_ = nullptr;
}

SlabAccount& Budget::Join(size_t record_size) {
  const auto found = std::ranges::find(accounts_, record_size, [](const SlabAccount& account) {
    return account.slab.record_size();
  });
  SlabAccount& account = found != accounts_.end() ? *found : accounts_.emplace_back(record_size);
  ++account.tables;
  return account;
}

void Budget::Leave(SlabAccount& account) {
  --account.tables;
  favoured_ = nullptr;
  accounts_.remove_if([](const SlabAccount& each) { return each.tables == 0; });
}

bool Budget::Grow(SlabAccount& account) {
  Slab& slab = account.slab;
  const int64_t room = limit_ - used();
  if (room < slab.slot_cost() || slab.capacity() == Slab::kMaxSlots || out_of_memory_ ||
      slab.retiring() || (favoured_ != nullptr && favoured_ != &account)) {
    exhausted_ = true;
    return false;
  }
  const int64_t cost =
      std::min({std::max(slab.cost() / 2, kFirstChunkCost), limit_ / kChunksPerBudget, room});
  const int64_t count =
      std::clamp<int64_t>(cost / slab.slot_cost(), 1, Slab::kMaxSlots - slab.capacity());
  absl::StatusOr<Buffer> memory = memory_.Allocate(std::max<size_t>(count * slab.record_size(), 1));
  out_of_memory_ = !memory.ok();
  if (memory.ok()) slab.AddChunk(*std::move(memory), static_cast<uint32_t>(count));
  return !out_of_memory_;
}

void Budget::Maintain(Evict evict) {
  out_of_memory_ = false;
  if (accounts_.size() > 1) Rebalance();
  while (ShrinkOnce(evict)) {
  }
}

bool Budget::ShrinkOnce(Evict evict) {
  auto account =
      std::ranges::find_if(accounts_, [](const SlabAccount& each) { return each.slab.retiring(); });
  if (account == accounts_.end()) {
    if (used() <= limit_) return false;
    account = std::ranges::max_element(accounts_, {},
                                       [](const SlabAccount& each) { return each.slab.cost(); });
    account->slab.BeginRetiring();
  }
  account->slab.ContinueRetiring([&](uint32_t slot) { evict(account->slab, slot); });
  return !account->slab.retiring();
}

void Budget::Rebalance() {
  int64_t misses = 0;
  int64_t slots = 0;
  for (const SlabAccount& account : accounts_) {
    if (account.slab.retiring()) return;
    misses += account.misses;
    slots += account.slab.capacity();
  }
  if (misses < std::max(slots / 4, kMinMissesPerPeriod)) return;

  const int64_t floor = limit_ / (kFloorShare * std::ssize(accounts_));
  const auto starved = [&](const SlabAccount& account) { return account.slab.cost() < floor; };
  const auto need = [&](SlabAccount& account) {
    return std::pair(starved(account), GainOf(account));
  };
  SlabAccount* taker = nullptr;
  for (SlabAccount& account : accounts_) {
    if (account.misses == 0 || account.slab.slot_cost() > limit_ / 2) continue;
    if (taker == nullptr || need(account) > need(*taker)) taker = &account;
  }
  SlabAccount* giver = nullptr;
  for (SlabAccount& account : accounts_) {
    if (&account == taker || account.slab.capacity() < 2 ||
        account.slab.cost() < floor + limit_ / kChunksPerBudget)
      continue;
    if (giver == nullptr || GainOf(account) < GainOf(*giver)) giver = &account;
  }

  favoured_ = nullptr;
  if (std::exchange(exhausted_, false) && taker != nullptr && giver != nullptr &&
      (starved(*taker) ||
       (taker->ghost_hits >= kMinGhostHits && GainOf(*taker) > kMinAdvantage * GainOf(*giver)))) {
    favoured_ = taker;
    if (limit_ - used() < taker->slab.slot_cost()) giver->slab.BeginRetiring();
  }
  for (SlabAccount& account : accounts_) {
    account.misses = 0;
    account.ghost_hits *= kGhostHitDecay;
  }
}

}  // namespace larder::ps
