#include "ps/internal/tables/cache_state.h"

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

namespace larder::ps {
namespace {

constexpr size_t kMaxQueuedPrefetches = 256;

}  // namespace

CacheState::CacheState(TierMemory memory, ThreadPool& pool, CacheSize device_size,
                       CacheSize host_size, Limits automatic)
    : pool(pool),
      device_tier(memory),
      host_tier(memory.host_side()),
      prefetcher(kMaxQueuedPrefetches),
      loader(std::numeric_limits<size_t>::max()),
      warmer(std::numeric_limits<size_t>::max()),
      device_size_(device_size),
      host_size_(host_size),
      automatic_(automatic) {}

void CacheState::Admit(absl::Span<Charge> charges) {
  const std::scoped_lock lock(mutex_);
  int64_t wanted = 0;
  for (const Charge& charge : charges) {
    table_bytes_ += charge.bytes;
    padded_bytes_ += charge.padded_bytes;
    if (charge.resident) wanted += charge.padded_bytes;
  }
  const bool has_room = HasRoomFor(wanted);
  ++admissions_;
  for (Charge& charge : charges) {
    charge.resident &= has_room;
    charge.admission = admissions_;
  }
  if (has_room) resident_bytes_ += wanted;
  ResizeTiers();
}

bool CacheState::HasRoomFor(int64_t bytes) const {
  const int64_t budget = LimitsLocked().device;
  return padded_bytes_ <= budget ||
         resident_bytes_ + bytes <=
             std::min(budget, most_resident_bytes_ + most_resident_bytes_ / 8);
}

void CacheState::AwaitRoom(Charge& charge, ResidentRows& rows) {
  const std::scoped_lock lock(mutex_);
  awaiting_room_[charge.admission][&charge] = &rows;
}

void CacheState::Withdraw(Charge& charge) {
  const std::scoped_lock lock(mutex_);
  awaiting_room_[charge.admission].erase(&charge);
  table_bytes_ -= charge.bytes;
  padded_bytes_ -= charge.padded_bytes;
  if (charge.resident) resident_bytes_ -= charge.padded_bytes;
  std::vector<ResidentRows*> promoted;
  for (auto& [admission, tables] : awaiting_room_) {
    int64_t wanted = 0;
    for (const auto& [waiting, rows] : tables) wanted += waiting->padded_bytes;
    // A model's tables leave one by one, and those that are left should not be copied meanwhile.
    if (admission == charge.admission || !HasRoomFor(wanted)) continue;
    resident_bytes_ += wanted;
    for (const auto& [waiting, rows] : std::exchange(tables, {})) {
      waiting->resident = true;
      promoted.push_back(rows);
    }
  }
  std::erase_if(awaiting_room_, [](const auto& entry) { return entry.second.empty(); });
  ResizeTiers();
  for (ResidentRows* rows : promoted) rows->LoadInBackground();
}

void CacheState::Recharge(Charge before, Charge after) {
  const std::scoped_lock lock(mutex_);
  table_bytes_ += after.bytes - before.bytes;
  padded_bytes_ += after.padded_bytes - before.padded_bytes;
  ResizeTiers();
}

CacheState::Charge CacheState::ChargeOf(const TableSchema& schema) const {
  const auto slot_size = static_cast<int64_t>(device_tier.memory().SlotSize(schema.record_size()));
  return {.bytes = schema.byte_size(), .padded_bytes = schema.rows * slot_size};
}

CacheState::Limits CacheState::limits() const {
  const std::scoped_lock lock(mutex_);
  return LimitsLocked();
}

CacheState::Limits CacheState::LimitsLocked() const {
  const std::optional<int64_t> device = device_size_.Resolve(table_bytes_);
  const std::optional<int64_t> host = host_size_.Resolve(table_bytes_);
  if (!device_tier.memory().is_host()) {
    return {device.value_or(automatic_.device), host.value_or(automatic_.host), resident_bytes_};
  }
  return {.device = device || host ? device.value_or(0) + host.value_or(0) : automatic_.device,
          .resident = resident_bytes_};
}

void CacheState::ResizeTiers() {
  const Limits limits = LimitsLocked();
  if (padded_bytes_ <= limits.device)
    most_resident_bytes_ = std::max(most_resident_bytes_, resident_bytes_);
  device_tier.SetBudget(std::max<int64_t>(limits.device - resident_bytes_, 0));
  host_tier.SetBudget(limits.host);
}

}  // namespace larder::ps
