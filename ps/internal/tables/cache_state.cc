#include "ps/internal/tables/cache_state.h"

#include <algorithm>
#include <limits>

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
  for (const Charge& charge : charges) {
    table_bytes_ += charge.bytes;
    padded_bytes_ += charge.padded_bytes;
  }
  const bool covered = padded_bytes_ <= LimitsLocked().device;
  for (Charge& charge : charges) {
    charge.resident = charge.resident && covered;
    if (charge.resident) resident_bytes_ += charge.padded_bytes;
  }
  ResizeTiers();
}

void CacheState::AwaitRoom(Charge& charge, ResidentRows& rows) {
  const std::scoped_lock lock(mutex_);
  awaiting_room_[&charge] = &rows;
  ResizeTiers();
}

void CacheState::Withdraw(Charge& charge) {
  const std::scoped_lock lock(mutex_);
  awaiting_room_.erase(&charge);
  table_bytes_ -= charge.bytes;
  padded_bytes_ -= charge.padded_bytes;
  if (charge.resident) resident_bytes_ -= charge.padded_bytes;
  ResizeTiers();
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
  std::map<Charge*, ResidentRows*> promoted;
  if (padded_bytes_ <= limits.device) promoted.swap(awaiting_room_);
  for (const auto& [charge, rows] : promoted) {
    charge->resident = true;
    resident_bytes_ += charge->padded_bytes;
  }
  device_tier.SetBudget(std::max<int64_t>(limits.device - resident_bytes_, 0));
  host_tier.SetBudget(limits.host);
  for (const auto& [charge, rows] : promoted) rows->LoadInBackground();
}

}  // namespace larder::ps
