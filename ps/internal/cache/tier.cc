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

// Puts a want into one of the shelf's free slots.
void Claim(Part& part, Part::Want& want, Intent intent) {
  Shelf& shelf = part.table->shelf();
  const uint32_t number = shelf.Occupy(part.table->number, want.id);
  shelf.policy().Insert(number, want.recalled ? S3Fifo::Queue::kMain : S3Fifo::Queue::kSmall,
                        intent == Intent::kPrefetch);
  if (want.repeats > 0 && intent == Intent::kRead) shelf.policy().Touch(number);
  Slot& slot = shelf[number];
  slot.pins = 1;
  want.address = slot.address;
  part.pinned.push_back(number);
  ++part.table->slots;
  if (intent == Intent::kOverwrite) return;
  slot.state = Slot::State::kLoading;
  part.claimed.push_back(number);
}

// Frees a slot that the policy no longer holds.
void Vacate(TierTable& table, uint32_t number) {
  table.SetUnknown(table.shelf()[number], /*unknown=*/false);
  table.shelf().Vacate(number);
  --table.slots;
}

void Drop(TierTable& table, uint32_t number) {
  CHECK(!table.shelf()[number].in_use()) << "a lease outlived its table's rows";
  table.shelf().policy().Remove(number);
  Vacate(table, number);
}

void SetChanged(TierTable& table, uint32_t number, bool dirty) {
  table.SetUnknown(table.shelf()[number], /*unknown=*/false);
  table.shelf().SetDirty(number, dirty);
}

void SendOut(TierTable& table, uint32_t number, Batch& batch) {
  Slot& slot = table.shelf()[number];
  slot.state = Slot::State::kWriting;
  batch.outgoing.push_back({&table, number, {slot.id, slot.address}});
}

}  // namespace

int64_t Tier::used() const {
  const Lock lock(mutex_);
  return budget_.used();
}

int64_t Tier::UsedBy(const TierTable& table) const {
  const Lock lock(mutex_);
  return table.account == nullptr ? 0 : table.slots * table.shelf().slot_cost();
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
  DiscardIf(table, table.slots, [](const Slot&) { return true; });
}

void Tier::DiscardSubstitutes(TierTable& table) {
  DiscardIf(table, table.unknown_slots,
            [](const Slot& slot) { return slot.unknown != Slot::Unknown::kNo; });
}

void Tier::DiscardIf(TierTable& table, const int64_t& left,
                     absl::FunctionRef<bool(const Slot&)> chosen) {
  Lock lock(mutex_);
  Shelf& shelf = table.shelf();
  for (uint32_t number = 0; left > 0 && number < shelf.capacity();) {
    const Slot& slot = shelf[number];
    if (slot.state == Slot::State::kFree || slot.table != table.number || !chosen(slot)) {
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
    Shelf& shelf = table.shelf();
    for (const int64_t id : ids.subspan(first, kDiscardsPerLock)) {
      const uint32_t number = shelf.Find(table.number, id);
      if (number == kNoSlot) continue;
      Drop(table, number);
      shelf.history().Remember(HashOf(table.number, id));
    }
  }
}

absl::Status Tier::Pin(absl::Span<const Request> requests, Intent intent, ThreadPool* pool,
                       Batch& batch) {
  batch.Start(requests);
  Lock lock = intent == Intent::kPrefetch ? Lock(mutex_) : LockBeforePrefetch();
  Maintain(&batch);
  if (intent == Intent::kPrefetch) {
    for (Part& part : batch.parts()) {
      GiveWay(lock);
      part.Probe(intent);
      Place(part, intent, batch);
    }
  } else {
    batch.ForEachPart(pool, [&](Part& part) { part.Probe(intent); });
    for (Part& part : batch.parts()) Place(part, intent, batch);
  }
  absl::Status status = LoadPlaced(lock, intent, pool, batch);
  if (status.ok() && intent != Intent::kPrefetch) status = AwaitOthers(lock, intent, pool, batch);
  if (!status.ok()) {
    batch.ForEachPart(nullptr, &Part::Unpin);
  } else if (intent == Intent::kRead || intent == Intent::kUpdate) {
    for (Part& part : batch.parts()) part.ListUnknownIds(intent);
  }
  return status;
}

void Tier::Unpin(ThreadPool* pool, Batch& batch) {
  const Lock lock = LockBeforePrefetch();
  batch.ForEachPart(pool, &Part::Unpin);
}

void Tier::UnpinAsDirty(ThreadPool* pool, Batch& batch) {
  const Lock lock = LockBeforePrefetch();
  for (const Part& part : batch.parts()) {
    for (const uint32_t slot : part.pinned) SetChanged(*part.table, slot, /*dirty=*/true);
  }
  batch.ForEachPart(pool, &Part::Unpin);
}

Tier::Lock Tier::LockBeforePrefetch() {
  Lock lock(mutex_, std::try_to_lock);
  if (lock.owns_lock()) return lock;
  ++waiting_;
  lock.lock();
  --waiting_;
  ++admissions_;
  admitted_.notify_all();
  return lock;
}

void Tier::GiveWay(Lock& lock) {
  if (waiting_ > 0)
    admitted_.wait(lock, [this, before = admissions_] { return admissions_ != before; });
}

absl::Status Tier::LoadPlaced(Lock& lock, Intent intent, ThreadPool* pool, Batch& batch) {
  absl::Status status;
  if (!batch.outgoing.empty()) {
    status = WriteBack(lock, pool, batch, /*evict=*/true);
    for (Part& part : batch.parts()) {
      if (status.ok()) PlaceInFreedSlots(part, intent);
    }
  }
  if (std::ranges::all_of(batch.parts(), [](const Part& part) { return part.wants.empty(); }))
    return status;

  lock.unlock();
  if (status.ok() && (intent == Intent::kRead || intent == Intent::kUpdate))
    status = batch.AssignScratch();
  batch.ForEachPart(nullptr, &Part::Resolve);
  if (status.ok() && intent != Intent::kOverwrite) status = batch.Load(pool);
  lock.lock();
  SettleClaims(batch, status.ok() ? Slot::State::kReady : Slot::State::kEmpty);
  return status;
}

void Tier::Place(Part& part, Intent intent, Batch& batch) {
  if (part.table->account == nullptr) return;
  Account& account = *part.table->account;
  Shelf& shelf = account.shelf;
  account.misses += std::ssize(part.wants);
  for (size_t i = 0; i < part.wants.size(); ++i) {
    if (i + kPlaceLookahead < part.wants.size()) {
      const uint64_t coming = HashOf(part.table->number, part.wants[i + kPlaceLookahead].id);
      shelf.history().Prefetch(coming);
      shelf.index().Prefetch(coming);
    }
    Part::Want& want = part.wants[i];
    const uint64_t hash = HashOf(part.table->number, want.id);
    want.recalled =
        (intent == Intent::kRead || intent == Intent::kPrefetch) && shelf.history().Recall(hash);
    if (want.recalled) ++account.recalls;
    if (!shelf.has_free_slot() && !budget_.Grow(account)) {
      const uint32_t victim =
          shelf.ChooseVictim(want.recalled || want.repeats > 0 || intent != Intent::kRead);
      if (victim != kNoSlot) {
        Evict(shelf, victim, &batch);
      } else if (intent == Intent::kRead) {
        shelf.history().Remember(hash);
      }
    }
    if (shelf.has_free_slot()) Claim(part, want, intent);
  }
}

void Tier::PlaceInFreedSlots(Part& part, Intent intent) {
  if (part.table->account == nullptr) return;
  Shelf& shelf = part.table->shelf();
  for (Part::Want& want : part.wants) {
    if (want.address != nullptr) continue;
    // Another batch may have brought the row meanwhile.
    if (const uint32_t slot = shelf.Find(part.table->number, want.id); slot != kNoSlot) {
      want.address = part.PinPresent(slot, intent);
      want.needs_load = false;
    } else if (shelf.has_free_slot()) {
      Claim(part, want, intent);
    }
  }
}

void Tier::Evict(Shelf& shelf, uint32_t slot, Batch* batch) {
  TierTable& table = *tables_[shelf[slot].table];
  if (shelf.dirty(slot)) {
    SendOut(table, slot, *batch);
    return;
  }
  Vacate(table, slot);
  table.evictions.store(table.evictions.load(std::memory_order_relaxed) + 1,
                        std::memory_order_relaxed);
}

void Tier::Maintain(Batch* batch) {
  budget_.Maintain([&](Shelf& shelf, uint32_t slot) {
    if (batch == nullptr && shelf.dirty(slot)) return;
    shelf.policy().Remove(slot);
    Evict(shelf, slot, batch);
  });
}

absl::Status Tier::WriteBack(Lock& lock, ThreadPool* pool, Batch& batch, bool evict) {
  lock.unlock();
  const absl::Status status = batch.SaveOutgoing(pool);
  lock.lock();
  for (const Batch::Outgoing& outgoing : batch.outgoing) {
    Shelf& shelf = outgoing.table->shelf();
    shelf[outgoing.slot].state = Slot::State::kReady;
    shelf.SetDirty(outgoing.slot, !status.ok());
    if (!evict) continue;
    if (status.ok() && !shelf[outgoing.slot].in_use()) {
      Evict(shelf, outgoing.slot, nullptr);
    } else {
      shelf.policy().Insert(outgoing.slot, S3Fifo::Queue::kMain);
    }
  }
  batch.outgoing.clear();
  settled_.notify_all();
  return status;
}

void Tier::SettleClaims(Batch& batch, Slot::State state) {
  for (Part& part : batch.parts()) {
    for (const uint32_t slot : part.claimed) part.table->shelf()[slot].state = state;
    part.claimed.clear();
    part.NoteUnknownLoads();
  }
  settled_.notify_all();
}

absl::Status Tier::AwaitOthers(Lock& lock, Intent intent, ThreadPool* pool, Batch& batch) {
  const auto all_settled = [&] {
    return std::ranges::all_of(batch.parts(), [](Part& part) {
      const auto slot = [&](uint32_t number) -> const Slot& { return part.table->shelf()[number]; };
      std::erase_if(part.unready,
                    [&](uint32_t number) { return slot(number).state == Slot::State::kReady; });
      return std::ranges::none_of(part.unready, &Slot::busy, slot);
    });
  };
  settled_.wait(lock, all_settled);
  if (intent == Intent::kOverwrite) return absl::OkStatus();

  bool claimed_any = false;
  for (Part& part : batch.parts()) {
    for (const uint32_t number : part.unready) {
      Slot& slot = part.table->shelf()[number];
      if (slot.state != Slot::State::kEmpty) continue;  // It is listed twice.
      slot.state = Slot::State::kLoading;
      part.claimed.push_back(number);
      part.loads.push_back({slot.id, slot.address});
      claimed_any = true;
    }
  }
  if (!claimed_any) return absl::OkStatus();
  lock.unlock();
  const absl::Status status = batch.Load(pool);
  lock.lock();
  SettleClaims(batch, status.ok() ? Slot::State::kReady : Slot::State::kEmpty);
  return status;
}

absl::Status Tier::PinRows(TierTable& table, absl::Span<const RowRef> rows, Intent intent,
                           ThreadPool* pool, Batch& batch) {
  batch.ids.clear();
  for (const RowRef& row : rows) batch.ids.push_back(row.id);
  batch.addresses.resize(rows.size());
  return Pin({{.table = &table, .ids = batch.ids, .addresses = batch.addresses.data()}}, intent,
             pool, batch);
}

absl::Status Tier::Read(TierTable& table, absl::Span<RowRef> rows, Intent intent, ThreadPool* pool,
                        Batch& batch) {
  LARDER_RETURN_IF_ERROR(PinRows(table, rows, intent, pool, batch));
  const absl::Status status =
      batch.mover.CopyOut(batch.addresses, rows, table.below->schema().record_size());
  Unpin(nullptr, batch);
  const absl::Span<const int64_t> unknown = batch.SortedUnknownIds(table);
  for (RowRef& row : rows) row.found = !std::ranges::binary_search(unknown, row.id);
  return status;
}

absl::Status Tier::Write(TierTable& table, absl::Span<const RowRef> rows, Batch& batch) {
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
      batch.mover.CopyIn(batch.rows, batch.addresses, table.below->schema().record_size());
  status.Update(copied);

  const Lock lock(mutex_);
  Part& part = batch.parts().front();
  for (const uint32_t slot : part.pinned) {
    table.shelf()[slot].state = copied.ok() ? Slot::State::kReady : Slot::State::kEmpty;
    SetChanged(table, slot, copied.ok());
  }
  part.Unpin();
  return status;
}

absl::Status Tier::Flush(TierTable& table, Batch& batch) {
  Lock lock(mutex_);
  Shelf& shelf = table.shelf();
  const size_t rows_per_write = kFlushBytes / shelf.slot_cost() + 1;
  for (uint32_t next = 0;;) {
    next = shelf.NextDirty(next);
    const bool ours = next != kNoSlot && shelf[next].table == table.number;
    const bool blocked = ours && shelf[next].busy();
    if (!batch.outgoing.empty() &&
        (next == kNoSlot || blocked || batch.outgoing.size() == rows_per_write)) {
      LARDER_RETURN_IF_ERROR(WriteBack(lock, nullptr, batch, /*evict=*/false));
    } else if (next == kNoSlot) {
      return absl::OkStatus();
    } else if (blocked) {
      settled_.wait(lock);  // Another batch is writing it back, and may fail.
    } else {
      if (ours) SendOut(table, next, batch);
      ++next;
    }
  }
}

}  // namespace larder::ps
