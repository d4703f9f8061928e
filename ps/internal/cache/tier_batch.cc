#include "ps/internal/cache/tier_batch.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/numbers/rounding.h"
#include "base/status.h"

namespace larder::ps {
namespace {

// How many ids are probed together, so that their CPU cache misses overlap.
constexpr size_t kProbeBlock = 64;
constexpr size_t kMinIdsForPool = 1024;

}  // namespace

void TierTable::SetUnknown(CacheSlot& slot, bool unknown) {
  if (slot.unknown != CacheSlot::Unknown::kNo) --unknown_slots;
  slot.unknown = unknown ? CacheSlot::Unknown::kNotYetUsed : CacheSlot::Unknown::kNo;
  if (unknown) ++unknown_slots;
}

void BatchPart::Reset(TierTable* new_table) {
  table = new_table;
  requests.clear();
  misses.clear();
  missed_rows.clear();
  pinned.clear();
  claimed.clear();
  unready.clear();
  loads.clear();
  unknown_ids.clear();
  unknown_in_scratch_ = false;
  lookups = 0;
  loaded = 0;
}

void BatchPart::Probe(Intent intent) {
  for (const PinRequest& request : requests) {
    for (size_t i = 0; i < request.ids.size(); i += kProbeBlock) {
      ProbeBlock(request.ids.subspan(i, kProbeBlock), request.padding_id, request.addresses + i,
                 intent);
    }
  }
  lookups = std::ssize(pinned) + std::ssize(misses);
  std::ranges::sort(misses, {}, &Miss::id);
  for (const Miss& miss : misses) {
    if (!missed_rows.empty() && missed_rows.back().id == miss.id) {
      ++missed_rows.back().repeats;
    } else {
      missed_rows.push_back({.id = miss.id});
    }
  }
}

// Works in three passes, each of which prefetches the memory that the next pass reads.
void BatchPart::ProbeBlock(absl::Span<const int64_t> ids, std::optional<int64_t> padding_id,
                           int64_t* addresses, Intent intent) {
  std::array<uint32_t, kProbeBlock> candidates;
  candidates.fill(kNoSlot);
  if (table->account != nullptr) {
    Slab& slab = table->slab();
    std::array<uint64_t, kProbeBlock> hashes;
    for (size_t i = 0; i < ids.size(); ++i) {
      hashes[i] = HashOf(table->number, ids[i]);
      slab.index().Prefetch(hashes[i]);
    }
    for (size_t i = 0; i < ids.size(); ++i) {
      candidates[i] = slab.index().Find(hashes[i], [](uint32_t) { return true; });
      if (candidates[i] == kNoSlot) continue;
      __builtin_prefetch(&slab[candidates[i]], 1);
      slab.policy().Prefetch(candidates[i]);
    }
  }
  for (size_t i = 0; i < ids.size(); ++i) {
    uint32_t slot = candidates[i];
    if (slot != kNoSlot &&
        (table->slab()[slot].id != ids[i] || table->slab()[slot].table != table->number)) {
      slot = table->slab().Find(table->number, ids[i]);
    }
    if (ids[i] == padding_id) {
      addresses[i] = kNoRow;
    } else if (slot != kNoSlot) {
      addresses[i] = AddressOf(PinPresent(slot, intent));
    } else {
      misses.push_back({ids[i], &addresses[i]});
    }
  }
}

std::byte* BatchPart::PinPresent(uint32_t number, Intent intent) {
  Slab& slab = table->slab();
  CacheSlot& slot = slab[number];
  ++slot.pins;
  pinned.push_back(number);
  if (slot.state != CacheSlot::State::kReady) unready.push_back(number);
  // An overwrite usually follows a read of the same rows, so it does not count as another use.
  if (intent == Intent::kRead) slab.policy().Touch(number);
  if (intent == Intent::kPrefetch) slab.policy().Expect(number);
  return slot.address;
}

void BatchPart::Resolve() {
  const Miss* miss = misses.data();
  for (const MissedRow& missed : missed_rows) {
    for (uint32_t i = 0; i <= missed.repeats; ++i) *(miss++)->address = AddressOf(missed.address);
    if (missed.needs_load && missed.address != nullptr)
      loads.push_back({missed.id, missed.address, /*found=*/true});
  }
}

void BatchPart::NoteUnknownLoads() {
  for (const RowRef& row : loads) {
    if (row.found) continue;
    const auto missed = std::ranges::lower_bound(missed_rows, row.id, {}, &MissedRow::id);
    if (missed != missed_rows.end() && missed->id == row.id && missed->in_scratch) {
      missed->unknown = unknown_in_scratch_ = true;
    } else {
      Slab& slab = table->slab();
      table->SetUnknown(slab[slab.Find(table->number, row.id)], /*unknown=*/true);
    }
  }
  loads.clear();
}

void BatchPart::ListUnknownIds(Intent intent) {
  if (table->unknown_slots == 0 && !unknown_in_scratch_) return;
  for (const uint32_t number : pinned) {
    CacheSlot& slot = table->slab()[number];
    if (slot.unknown == CacheSlot::Unknown::kNo) continue;
    unknown_ids.push_back(slot.id);
    if (intent != Intent::kRead) continue;
    // An unknown id earns no uses from repeats within its first batch, or from retries of a batch
    // that it made fail.
    if (slot.unknown == CacheSlot::Unknown::kNotYetUsed || table->refuses_unknown_ids)
      table->slab().policy().ForgetUses(number);
    slot.unknown = CacheSlot::Unknown::kUsed;
  }
  // A missed row that got a slot has one pin for all its repeats, so the loop above listed it once.
  for (const MissedRow& missed : missed_rows) {
    if (missed.in_scratch) {
      if (missed.unknown) unknown_ids.insert(unknown_ids.end(), missed.repeats + 1, missed.id);
    } else if (missed.repeats > 0) {
      Slab& slab = table->slab();
      if (slab[slab.Find(table->number, missed.id)].unknown != CacheSlot::Unknown::kNo)
        unknown_ids.insert(unknown_ids.end(), missed.repeats, missed.id);
    }
  }
}

void BatchPart::Unpin() {
  for (const uint32_t slot : pinned) --table->slab()[slot].pins;
  pinned.clear();
}

void TierBatch::Start(absl::Span<const PinRequest> requests) {
  part_count_ = 0;
  id_count_ = 0;
  for (const PinRequest& request : requests) {
    // Named, since older Abseil releases do not let an iterator outlive a temporary span.
    const absl::Span<BatchPart> begun = parts();
    const size_t index = std::ranges::find(begun, request.table, &BatchPart::table) - begun.begin();
    if (index == part_count_) {
      if (part_count_++ == parts_.size()) parts_.emplace_back();
      parts_[index].Reset(request.table);
    }
    parts_[index].requests.push_back(request);
    id_count_ += request.ids.size();
  }
}

absl::Span<const int64_t> TierBatch::SortedUnknownIds(const TierTable& table) {
  const absl::Span<BatchPart> all = parts();
  BatchPart* const part = std::ranges::find(all, &table, &BatchPart::table);
  if (part == all.end()) return {};
  std::ranges::sort(part->unknown_ids);
  return part->unknown_ids;
}

void TierBatch::ForEachPart(ThreadPool* pool, absl::FunctionRef<void(BatchPart&)> task) {
  if (pool == nullptr || id_count_ < kMinIdsForPool) {
    for (BatchPart& part : parts()) task(part);
  } else {
    pool->ParallelFor(static_cast<int64_t>(part_count_), [&](int64_t i) { task(parts_[i]); });
  }
}

absl::Status TierBatch::AssignScratch() {
  const auto slot_size = [&](const BatchPart& part) {
    return memory_.SlotSize(part.table->below->schema().record_size());
  };
  size_t bytes = 0;
  for (const BatchPart& part : parts()) {
    const size_t count =
        std::ranges::count(part.missed_rows, nullptr, &BatchPart::MissedRow::address);
    if (count > 0) bytes += count * slot_size(part) + kPieceAlignment;
  }
  if (bytes == 0) return absl::OkStatus();
  LARDER_ASSIGN_OR_RETURN(std::byte* const scratch, scratch_.Reserve(bytes));
  size_t offset = 0;
  for (BatchPart& part : parts()) {
    const size_t size = slot_size(part);
    for (BatchPart::MissedRow& missed : part.missed_rows) {
      missed.in_scratch = missed.address == nullptr;
      if (missed.in_scratch) missed.address = scratch + std::exchange(offset, offset + size);
    }
    offset = RoundUp(offset, kPieceAlignment);
  }
  return absl::OkStatus();
}

absl::Status TierBatch::Load(ThreadPool* pool) {
  transfers_.clear();
  for (BatchPart& part : parts()) {
    part.loaded += std::ssize(part.loads);
    transfers_.push_back({part.table->below, absl::MakeSpan(part.loads)});
  }
  const absl::Status status = copier.Load(transfers_, pool);
  if (!status.ok()) {
    for (BatchPart& part : parts()) part.loads.clear();
  }
  return status;
}

absl::Status TierBatch::SaveOutgoing(ThreadPool* pool) {
  std::ranges::sort(outgoing, {}, [](const Outgoing& each) {
    return std::pair(each.table->number, each.row.id);
  });
  rows.resize(outgoing.size());
  transfers_.clear();
  for (size_t begin = 0, end = 0; begin < outgoing.size(); begin = end) {
    const TierTable* const table = outgoing[begin].table;
    for (; end < outgoing.size() && outgoing[end].table == table; ++end)
      rows[end] = outgoing[end].row;
    transfers_.push_back({table->below, {&rows[begin], end - begin}});
  }
  return copier.Save(transfers_, pool);
}

}  // namespace larder::ps
