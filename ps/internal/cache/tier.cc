#include "ps/internal/cache/tier.h"

#include <algorithm>
#include <limits>

#include "absl/log/check.h"
#include "base/status.h"

namespace larder::ps {
namespace {

constexpr size_t kPlaceLookahead = 8;
constexpr size_t kFlushBytes = size_t{4} << 20;
constexpr size_t kDiscardsPerLock = 4096;

// Gives one of the slab's free slots to a missed row.
void Claim(BatchPart& part, BatchPart::MissedRow& missed, Intent intent) {
  Slab& slab = part.table->slab();
  const uint32_t number = slab.Occupy(part.table->number, missed.id);
  slab.policy().Insert(number, missed.ghost_hit ? S3Fifo::Queue::kMain : S3Fifo::Queue::kSmall,
                       intent == Intent::kPrefetch);
  if (missed.repeats > 0 && intent == Intent::kRead) slab.policy().Touch(number);
  CacheSlot& slot = slab[number];
  slot.pins = 1;
  missed.address = slot.address;
  part.pinned.push_back(number);
  ++part.table->slots;
  if (intent == Intent::kOverwrite) return;
  slot.state = CacheSlot::State::kLoading;
  part.claimed.push_back(number);
}

// Frees a slot that the policy no longer holds.
void Vacate(TierTable& table, uint32_t number) {
  table.SetUnknown(table.slab()[number], /*unknown=*/false);
  table.slab().Vacate(number);
  --table.slots;
}

void Drop(TierTable& table, uint32_t number) {
  CHECK(!table.slab()[number].in_use()) << "a lease outlived its table's rows";
  table.slab().policy().Remove(number);
  Vacate(table, number);
}

void SetChanged(TierTable& table, uint32_t number, bool dirty) {
  table.SetUnknown(table.slab()[number], /*unknown=*/false);
  table.slab().SetDirty(number, dirty);
}

void QueueWriteBack(TierTable& table, uint32_t number, TierBatch& batch) {
  CacheSlot& slot = table.slab()[number];
  slot.state = CacheSlot::State::kWriting;
  batch.outgoing.push_back({&table, number, {slot.id, slot.address}});
}

}  // namespace

int64_t Tier::used() const {
  const Lock lock(mutex_);
  return budget_.used();
}

int64_t Tier::UsedBy(const TierTable& table) const {
  const Lock lock(mutex_);
  return table.account == nullptr ? 0 : table.slots * table.slab().slot_cost();
}

void Tier::SetBudget(int64_t bytes) {
  const Lock lock(mutex_);
  budget_.set_limit(bytes);
  Maintain(nullptr);
}

absl::Status Tier::Attach(TierTable& table) {
  const Lock lock(mutex_);
  const size_t number = std::ranges::find(tables_, nullptr) - tables_.begin();
  if (number > std::numeric_limits<uint16_t>::max()) {
    return absl::ResourceExhaustedError("a device can cache at most 65536 tables");
  }
  tables_.resize(std::max(tables_.size(), number + 1));
  tables_[number] = &table;
  table.number = static_cast<uint16_t>(number);
  table.account = &budget_.Join(memory_.SlotSize(table.below->schema().record_size()));
  return absl::OkStatus();
}

void Tier::Detach(TierTable& table) {
  if (table.account == nullptr) return;
  Discard(table);
  const Lock lock(mutex_);
  tables_[table.number] = nullptr;
  budget_.Leave(*table.account);
  table.account = nullptr;
}

void Tier::Discard(TierTable& table) {
  DiscardIf(table, table.slots, [](const CacheSlot&) { return true; });
}

void Tier::DiscardSubstitutes(TierTable& table) {
  DiscardIf(table, table.unknown_slots,
            [](const CacheSlot& slot) { return slot.unknown != CacheSlot::Unknown::kNo; });
}

void Tier::DiscardIf(TierTable& table, const int64_t& left,
                     absl::FunctionRef<bool(const CacheSlot&)> chosen) {
  Lock lock(mutex_);
  Slab& slab = table.slab();
  for (uint32_t number = 0; left > 0 && number < slab.capacity();) {
    const CacheSlot& slot = slab[number];
    if (slot.state == CacheSlot::State::kFree || slot.table != table.number || !chosen(slot)) {
      ++number;
    } else if (slot.busy()) {
      settled_.wait(lock);
    } else {
      Drop(table, number);
    }
  }
}

void Tier::Discard(TierTable& table, absl::Span<const int64_t> ids) {
  for (size_t first = 0; first < ids.size(); first += kDiscardsPerLock) {
    const Lock lock(mutex_);
    Slab& slab = table.slab();
    for (const int64_t id : ids.subspan(first, kDiscardsPerLock)) {
      const uint32_t number = slab.Find(table.number, id);
      if (number == kNoSlot) continue;
      Drop(table, number);
      slab.ghost_queue().Remember(HashOf(table.number, id));
    }
  }
}

absl::Status Tier::Pin(absl::Span<const PinRequest> requests, Intent intent, ThreadPool* pool,
                       TierBatch& batch) {
  batch.Start(requests);
  Lock lock = intent == Intent::kPrefetch ? Lock(mutex_) : LockWithPriority();
  Maintain(&batch);
  if (intent == Intent::kPrefetch) {
    for (BatchPart& part : batch.parts()) {
      YieldToBatch(lock);
      part.Probe(intent);
      Place(part, intent, batch);
    }
  } else {
    batch.ForEachPart(pool, [&](BatchPart& part) { part.Probe(intent); });
    for (BatchPart& part : batch.parts()) Place(part, intent, batch);
  }
  absl::Status status = LoadPlaced(lock, intent, pool, batch);
  if (status.ok() && intent != Intent::kPrefetch) status = AwaitOthers(lock, intent, pool, batch);
  if (!status.ok()) {
    batch.ForEachPart(nullptr, &BatchPart::Unpin);
  } else if (intent == Intent::kRead || intent == Intent::kUpdate) {
    for (BatchPart& part : batch.parts()) part.ListUnknownIds(intent);
  }
  return status;
}

void Tier::Unpin(ThreadPool* pool, TierBatch& batch) {
  const Lock lock = LockWithPriority();
  batch.ForEachPart(pool, &BatchPart::Unpin);
}

void Tier::UnpinAsDirty(ThreadPool* pool, TierBatch& batch) {
  const Lock lock = LockWithPriority();
  for (const BatchPart& part : batch.parts()) {
    for (const uint32_t slot : part.pinned) SetChanged(*part.table, slot, /*dirty=*/true);
  }
  batch.ForEachPart(pool, &BatchPart::Unpin);
}

Tier::Lock Tier::LockWithPriority() {
  Lock lock(mutex_, std::try_to_lock);
  if (lock.owns_lock()) return lock;
  ++waiting_;
  lock.lock();
  --waiting_;
  ++admissions_;
  admitted_.notify_all();
  return lock;
}

void Tier::YieldToBatch(Lock& lock) {
  if (waiting_ > 0)
    admitted_.wait(lock, [this, before = admissions_] { return admissions_ != before; });
}

absl::Status Tier::LoadPlaced(Lock& lock, Intent intent, ThreadPool* pool, TierBatch& batch) {
  absl::Status status;
  if (!batch.outgoing.empty()) {
    status = WriteBack(lock, pool, batch, /*evict=*/true);
    for (BatchPart& part : batch.parts()) {
      if (status.ok()) PlaceInFreedSlots(part, intent);
    }
  }
  if (std::ranges::all_of(batch.parts(),
                          [](const BatchPart& part) { return part.missed_rows.empty(); }))
    return status;

  lock.unlock();
  if (status.ok() && (intent == Intent::kRead || intent == Intent::kUpdate))
    status = batch.AssignScratch();
  batch.ForEachPart(nullptr, &BatchPart::Resolve);
  if (status.ok() && intent != Intent::kOverwrite) status = batch.Load(pool);
  lock.lock();
  SettleClaims(batch, status.ok() ? CacheSlot::State::kReady : CacheSlot::State::kEmpty);
  return status;
}

void Tier::Place(BatchPart& part, Intent intent, TierBatch& batch) {
  if (part.table->account == nullptr) return;
  SlabAccount& account = *part.table->account;
  Slab& slab = account.slab;
  account.misses += std::ssize(part.missed_rows);
  for (size_t i = 0; i < part.missed_rows.size(); ++i) {
    if (i + kPlaceLookahead < part.missed_rows.size()) {
      const uint64_t coming = HashOf(part.table->number, part.missed_rows[i + kPlaceLookahead].id);
      slab.ghost_queue().Prefetch(coming);
      slab.index().Prefetch(coming);
    }
    BatchPart::MissedRow& missed = part.missed_rows[i];
    const uint64_t hash = HashOf(part.table->number, missed.id);
    missed.ghost_hit =
        (intent == Intent::kRead || intent == Intent::kPrefetch) && slab.ghost_queue().Recall(hash);
    if (missed.ghost_hit) ++account.ghost_hits;
    if (!slab.has_free_slot() && !budget_.Grow(account)) {
      const uint32_t victim =
          slab.ChooseVictim(missed.ghost_hit || missed.repeats > 0 || intent != Intent::kRead);
      if (victim != kNoSlot) {
        Evict(slab, victim, &batch);
      } else if (intent == Intent::kRead) {
        slab.ghost_queue().Remember(hash);
      }
    }
    if (slab.has_free_slot()) Claim(part, missed, intent);
  }
}

void Tier::PlaceInFreedSlots(BatchPart& part, Intent intent) {
  if (part.table->account == nullptr) return;
  Slab& slab = part.table->slab();
  for (BatchPart::MissedRow& missed : part.missed_rows) {
    if (missed.address != nullptr) continue;
    // Another batch may have brought the row meanwhile.
    if (const uint32_t slot = slab.Find(part.table->number, missed.id); slot != kNoSlot) {
      missed.address = part.PinPresent(slot, intent);
      missed.needs_load = false;
    } else if (slab.has_free_slot()) {
      Claim(part, missed, intent);
    }
  }
}

void Tier::Evict(Slab& slab, uint32_t slot, TierBatch* batch) {
  TierTable& table = *tables_[slab[slot].table];
  if (slab.dirty(slot)) {
    QueueWriteBack(table, slot, *batch);
    return;
  }
  Vacate(table, slot);
  table.evictions.store(table.evictions.load(std::memory_order_relaxed) + 1,
                        std::memory_order_relaxed);
}

void Tier::Maintain(TierBatch* batch) {
  budget_.Maintain([&](Slab& slab, uint32_t slot) {
    if (batch == nullptr && slab.dirty(slot)) return;
    slab.policy().Remove(slot);
    Evict(slab, slot, batch);
  });
}

absl::Status Tier::WriteBack(Lock& lock, ThreadPool* pool, TierBatch& batch, bool evict) {
  lock.unlock();
  const absl::Status status = batch.SaveOutgoing(pool);
  lock.lock();
  for (const TierBatch::Outgoing& outgoing : batch.outgoing) {
    Slab& slab = outgoing.table->slab();
    slab[outgoing.slot].state = CacheSlot::State::kReady;
    slab.SetDirty(outgoing.slot, !status.ok());
    if (!evict) continue;
    if (status.ok() && !slab[outgoing.slot].in_use()) {
      Evict(slab, outgoing.slot, nullptr);
    } else {
      slab.policy().Insert(outgoing.slot, S3Fifo::Queue::kMain);
    }
  }
  batch.outgoing.clear();
  settled_.notify_all();
  return status;
}

void Tier::SettleClaims(TierBatch& batch, CacheSlot::State state) {
  for (BatchPart& part : batch.parts()) {
    for (const uint32_t slot : part.claimed) part.table->slab()[slot].state = state;
    part.claimed.clear();
    part.NoteUnknownLoads();
  }
  settled_.notify_all();
}

absl::Status Tier::AwaitOthers(Lock& lock, Intent intent, ThreadPool* pool, TierBatch& batch) {
  const auto all_settled = [&] {
    return std::ranges::all_of(batch.parts(), [](BatchPart& part) {
      const auto slot = [&](uint32_t number) -> const CacheSlot& {
        return part.table->slab()[number];
      };
      std::erase_if(part.unready, [&](uint32_t number) {
        return slot(number).state == CacheSlot::State::kReady;
      });
      return std::ranges::none_of(part.unready, &CacheSlot::busy, slot);
    });
  };
  settled_.wait(lock, all_settled);
  if (intent == Intent::kOverwrite) return absl::OkStatus();

  bool claimed_any = false;
  for (BatchPart& part : batch.parts()) {
    for (const uint32_t number : part.unready) {
      CacheSlot& slot = part.table->slab()[number];
      if (slot.state != CacheSlot::State::kEmpty) continue;  // The slot is listed twice.
      slot.state = CacheSlot::State::kLoading;
      part.claimed.push_back(number);
      part.loads.push_back({slot.id, slot.address});
      claimed_any = true;
    }
  }
  if (!claimed_any) return absl::OkStatus();
  lock.unlock();
  const absl::Status status = batch.Load(pool);
  lock.lock();
  SettleClaims(batch, status.ok() ? CacheSlot::State::kReady : CacheSlot::State::kEmpty);
  return status;
}

absl::Status Tier::PinRows(TierTable& table, absl::Span<const RowRef> rows, Intent intent,
                           ThreadPool* pool, TierBatch& batch) {
  batch.ids.clear();
  for (const RowRef& row : rows) batch.ids.push_back(row.id);
  batch.addresses.resize(rows.size());
  return Pin({{.table = &table, .ids = batch.ids, .addresses = batch.addresses.data()}}, intent,
             pool, batch);
}

absl::Status Tier::Read(TierTable& table, absl::Span<RowRef> rows, Intent intent, ThreadPool* pool,
                        TierBatch& batch) {
  LARDER_RETURN_IF_ERROR(PinRows(table, rows, intent, pool, batch));
  const absl::Status status =
      batch.copier.CopyOut(batch.addresses, rows, table.below->schema().record_size());
  Unpin(nullptr, batch);
  const absl::Span<const int64_t> unknown = batch.SortedUnknownIds(table);
  for (RowRef& row : rows) row.found = !std::ranges::binary_search(unknown, row.id);
  return status;
}

absl::Status Tier::Write(TierTable& table, absl::Span<const RowRef> rows, TierBatch& batch) {
  LARDER_RETURN_IF_ERROR(PinRows(table, rows, Intent::kOverwrite, nullptr, batch));
  batch.rows.clear();
  for (size_t i = 0; i < rows.size(); ++i) {
    if (batch.addresses[i] == 0) batch.rows.push_back(rows[i]);
  }
  absl::Status status = batch.rows.empty() ? absl::OkStatus() : table.below->Write(batch.rows);

  batch.rows.clear();
  for (size_t i = 0; i < rows.size(); ++i) {
    if (batch.addresses[i] != 0) batch.rows.push_back(rows[i]);
  }
  std::erase(batch.addresses, 0);
  const absl::Status copied =
      batch.copier.CopyIn(batch.rows, batch.addresses, table.below->schema().record_size());
  status.Update(copied);

  const Lock lock(mutex_);
  BatchPart& part = batch.parts().front();
  for (const uint32_t slot : part.pinned) {
    table.slab()[slot].state = copied.ok() ? CacheSlot::State::kReady : CacheSlot::State::kEmpty;
    SetChanged(table, slot, copied.ok());
  }
  part.Unpin();
  return status;
}

absl::Status Tier::Flush(TierTable& table, TierBatch& batch) {
  Lock lock(mutex_);
  Slab& slab = table.slab();
  const size_t rows_per_write = kFlushBytes / slab.slot_cost() + 1;
  for (uint32_t next = 0;;) {
    next = slab.NextDirty(next);
    const bool ours = next != kNoSlot && slab[next].table == table.number;
    const bool blocked = ours && slab[next].busy();
    if (!batch.outgoing.empty() &&
        (next == kNoSlot || blocked || batch.outgoing.size() == rows_per_write)) {
      LARDER_RETURN_IF_ERROR(WriteBack(lock, nullptr, batch, /*evict=*/false));
    } else if (next == kNoSlot) {
      return absl::OkStatus();
    } else if (blocked) {
      settled_.wait(lock);  // Another batch is writing the slot back, and may fail.
    } else {
      if (ours) QueueWriteBack(table, next, batch);
      ++next;
    }
  }
}

}  // namespace larder::ps
