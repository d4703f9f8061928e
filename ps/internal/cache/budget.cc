#include "ps/internal/cache/budget.h"

#include <algorithm>
#include <utility>

namespace larder::ps {
namespace {

// A chunk is at most this share of the budget. Small shelves take smaller ones, down to huge pages.
constexpr int64_t kChunksPerBudget = 16;
constexpr int64_t kFirstChunkCost = int64_t{4} << 20;
// A shelf with traffic gets this share of an even split at least, so that its history means
// something.
constexpr int64_t kFloorShare = 8;
constexpr int64_t kMinMissesPerPeriod = 256;
constexpr double kRecallDecay = 0.875;
// How clearly a shelf must gain more than another to take a chunk from it.
constexpr double kMinRecalls = 8;
constexpr double kMinAdvantage = 1.5;

// The hits that one more byte would have earned.
double GainOf(Account& account) {
  return account.recalls /
         static_cast<double>(account.shelf.history().capacity() * account.shelf.slot_cost());
}

}  // namespace

int64_t Budget::used() const {
  int64_t bytes = 0;
  for (const Account& account : accounts_) bytes += account.shelf.cost();
  return bytes;
}

void Budget::set_limit(int64_t bytes) {
  limit_ = bytes;
  favoured_ = nullptr;
}

Account& Budget::Join(size_t record_size) {
  const auto found = std::ranges::find(
      accounts_, record_size, [](const Account& account) { return account.shelf.record_size(); });
  Account& account = found != accounts_.end() ? *found : accounts_.emplace_back(record_size);
  ++account.tables;
  return account;
}

void Budget::Leave(Account& account) {
  --account.tables;
  favoured_ = nullptr;
  accounts_.remove_if([](const Account& each) { return each.tables == 0; });
}

bool Budget::Grow(Account& account) {
  Shelf& shelf = account.shelf;
  const int64_t room = limit_ - used();
  if (room < shelf.slot_cost() || shelf.capacity() == Shelf::kMaxSlots || out_of_memory_ ||
      shelf.retiring() || (favoured_ != nullptr && favoured_ != &account)) {
    exhausted_ = true;
    return false;
  }
  const int64_t cost =
      std::min({std::max(shelf.cost() / 2, kFirstChunkCost), limit_ / kChunksPerBudget, room});
  const int64_t count =
      std::clamp<int64_t>(cost / shelf.slot_cost(), 1, Shelf::kMaxSlots - shelf.capacity());
  absl::StatusOr<Buffer> memory =
      memory_.Allocate(std::max<size_t>(count * shelf.record_size(), 1));
  out_of_memory_ = !memory.ok();
  if (memory.ok()) shelf.AddChunk(*std::move(memory), static_cast<uint32_t>(count));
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
      std::ranges::find_if(accounts_, [](const Account& each) { return each.shelf.retiring(); });
  if (account == accounts_.end()) {
    if (used() <= limit_) return false;
    account = std::ranges::max_element(accounts_, {},
                                       [](const Account& each) { return each.shelf.cost(); });
    account->shelf.BeginRetiring();
  }
  account->shelf.ContinueRetiring([&](uint32_t slot) { evict(account->shelf, slot); });
  return !account->shelf.retiring();
}

void Budget::Rebalance() {
  int64_t misses = 0;
  int64_t slots = 0;
  for (const Account& account : accounts_) {
    if (account.shelf.retiring()) return;
    misses += account.misses;
    slots += account.shelf.capacity();
  }
  if (misses < std::max(slots / 4, kMinMissesPerPeriod)) return;

  const int64_t floor = limit_ / (kFloorShare * std::ssize(accounts_));
  const auto starved = [&](const Account& account) { return account.shelf.cost() < floor; };
  const auto need = [&](Account& account) { return std::pair(starved(account), GainOf(account)); };
  Account* taker = nullptr;
  for (Account& account : accounts_) {
    if (account.misses == 0 || account.shelf.slot_cost() > limit_ / 2) continue;
    if (taker == nullptr || need(account) > need(*taker)) taker = &account;
  }
  Account* giver = nullptr;
  for (Account& account : accounts_) {
    if (&account == taker || account.shelf.capacity() < 2 ||
        account.shelf.cost() < floor + limit_ / kChunksPerBudget)
      continue;
    if (giver == nullptr || GainOf(account) < GainOf(*giver)) giver = &account;
  }

  favoured_ = nullptr;
  if (std::exchange(exhausted_, false) && taker != nullptr && giver != nullptr &&
      (starved(*taker) ||
       (taker->recalls >= kMinRecalls && GainOf(*taker) > kMinAdvantage * GainOf(*giver)))) {
    favoured_ = taker;
    if (limit_ - used() < taker->shelf.slot_cost()) giver->shelf.BeginRetiring();
  }
  for (Account& account : accounts_) {
    account.misses = 0;
    account.recalls *= kRecallDecay;
  }
}

}  // namespace larder::ps
