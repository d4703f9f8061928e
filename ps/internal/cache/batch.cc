#include "ps/internal/cache/batch.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/rounding.h"
#include "base/status.h"

namespace larder::ps {
namespace {

// Ids whose cache misses overlap.
constexpr size_t kProbeBlock = 64;
constexpr size_t kMinIdsForPool = 1024;

}  // namespace

void TierTable::SetUnknown(Slot& slot, bool unknown) {
  if (slot.unknown != Slot::Unknown::kNo) --unknown_slots;
  slot.unknown = unknown ? Slot::Unknown::kNotYetUsed : Slot::Unknown::kNo;
  if (unknown) ++unknown_slots;
}

void Part::Reset(TierTable* new_table) {
  table = new_table;
  requests.clear();
  misses.clear();
  wants.clear();
  pinned.clear();
  claimed.clear();
  unready.clear();
  loads.clear();
  unknown_ids.clear();
  unknown_in_scratch_ = false;
  lookups = 0;
  loaded = 0;
}

void Part::Probe(Intent intent) {
  for (const Request& request : requests) {
    for (size_t i = 0; i < request.ids.size(); i += kProbeBlock) {
      ProbeBlock(request.ids.subspan(i, kProbeBlock), request.padding_id, request.addresses + i,
                 intent);
    }
  }
  lookups = std::ssize(pinned) + std::ssize(misses);
  std::ranges::sort(misses, {}, &Miss::id);
  for (const Miss& miss : misses) {
    if (!wants.empty() && wants.back().id == miss.id) {
      ++wants.back().repeats;
    } else {
      wants.push_back({.id = miss.id});
    }
  }
}

// In three passes, each of which prefetches what the next one reads.
void Part::ProbeBlock(absl::Span<const int64_t> ids, std::optional<int64_t> padding_id,
                      int64_t* addresses, Intent intent) {
  std::array<uint32_t, kProbeBlock> candidates;
  candidates.fill(kNoSlot);
  if (table->account != nullptr) {
    Shelf& shelf = table->shelf();
    std::array<uint64_t, kProbeBlock> hashes;
    for (size_t i = 0; i < ids.size(); ++i) {
      hashes[i] = HashOf(table->number, ids[i]);
      shelf.index().Prefetch(hashes[i]);
    }
    for (size_t i = 0; i < ids.size(); ++i) {
      candidates[i] = shelf.index().Find(hashes[i], [](uint32_t) { return true; });
      if (candidates[i] == kNoSlot) continue;
      __builtin_prefetch(&shelf[candidates[i]], 1);
      shelf.policy().Prefetch(candidates[i]);
    }
  }
  for (size_t i = 0; i < ids.size(); ++i) {
    uint32_t slot = candidates[i];
    if (slot != kNoSlot &&
        (table->shelf()[slot].id != ids[i] || table->shelf()[slot].table != table->number)) {
      slot = table->shelf().Find(table->number, ids[i]);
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

std::byte* Part::PinPresent(uint32_t number, Intent intent) {
  Shelf& shelf = table->shelf();
  Slot& slot = shelf[number];
  ++slot.pins;
  pinned.push_back(number);
  if (slot.state != Slot::State::kReady) unready.push_back(number);
  // An overwrite usually follows a read of the same rows, and says nothing new about them.
  if (intent == Intent::kRead) shelf.policy().Touch(number);
  if (intent == Intent::kPrefetch) shelf.policy().Expect(number);
  return slot.address;
}

void Part::Resolve() {
  const Miss* miss = misses.data();
  for (const Want& want : wants) {
    for (uint32_t i = 0; i <= want.repeats; ++i) *(miss++)->address = AddressOf(want.address);
    if (want.needs_load && want.address != nullptr)
      loads.push_back({want.id, want.address, /*found=*/true});
  }
}

void Part::NoteUnknownLoads() {
  for (const RowRef& row : loads) {
    if (row.found) continue;
    const auto want = std::ranges::lower_bound(wants, row.id, {}, &Want::id);
    if (want != wants.end() && want->id == row.id && want->in_scratch) {
      want->unknown = unknown_in_scratch_ = true;
    } else {
      Shelf& shelf = table->shelf();
      table->SetUnknown(shelf[shelf.Find(table->number, row.id)], /*unknown=*/true);
    }
  }
  loads.clear();
}

void Part::ListUnknownIds(Intent intent) {
  if (table->unknown_slots == 0 && !unknown_in_scratch_) return;
  for (const uint32_t number : pinned) {
    Slot& slot = table->shelf()[number];
    if (slot.unknown == Slot::Unknown::kNo) continue;
    unknown_ids.push_back(slot.id);
    if (intent != Intent::kRead) continue;
    // Neither repeats within its first batch nor the retries of a refused one make an id popular.
    if (slot.unknown == Slot::Unknown::kNotYetUsed || table->refuses_unknown_ids)
      table->shelf().policy().ForgetUses(number);
    slot.unknown = Slot::Unknown::kUsed;
  }
  // A want with a slot has one pin for all its repeats.
  for (const Want& want : wants) {
    if (want.in_scratch) {
      if (want.unknown) unknown_ids.insert(unknown_ids.end(), want.repeats + 1, want.id);
    } else if (want.repeats > 0) {
      Shelf& shelf = table->shelf();
      if (shelf[shelf.Find(table->number, want.id)].unknown != Slot::Unknown::kNo)
        unknown_ids.insert(unknown_ids.end(), want.repeats, want.id);
    }
  }
}

void Part::Unpin() {
  for (const uint32_t slot : pinned) --table->shelf()[slot].pins;
  pinned.clear();
}

void Batch::Start(absl::Span<const Request> requests) {
  part_count_ = 0;
  id_count_ = 0;
  for (const Request& request : requests) {
    // Named, since older Abseil releases do not let an iterator outlive a temporary span.
    const absl::Span<Part> begun = parts();
    const size_t index = std::ranges::find(begun, request.table, &Part::table) - begun.begin();
    if (index == part_count_) {
      if (part_count_++ == parts_.size()) parts_.emplace_back();
      parts_[index].Reset(request.table);
    }
    parts_[index].requests.push_back(request);
    id_count_ += request.ids.size();
  }
}

absl::Span<const int64_t> Batch::SortedUnknownIds(const TierTable& table) {
  const absl::Span<Part> all = parts();
  Part* const part = std::ranges::find(all, &table, &Part::table);
  if (part == all.end()) return {};
  std::ranges::sort(part->unknown_ids);
  return part->unknown_ids;
}

void Batch::ForEachPart(ThreadPool* pool, absl::FunctionRef<void(Part&)> task) {
  if (pool == nullptr || id_count_ < kMinIdsForPool) {
    for (Part& part : parts()) task(part);
  } else {
    pool->ParallelFor(static_cast<int64_t>(part_count_), [&](int64_t i) { task(parts_[i]); });
  }
}

absl::Status Batch::AssignScratch() {
  const auto slot_size = [&](const Part& part) {
    return memory_.SlotSize(part.table->below->schema().record_size());
  };
  size_t bytes = 0;
  for (const Part& part : parts()) {
    const size_t count = std::ranges::count(part.wants, nullptr, &Part::Want::address);
    if (count > 0) bytes += count * slot_size(part) + kPieceAlignment;
  }
  if (bytes == 0) return absl::OkStatus();
  LARDER_ASSIGN_OR_RETURN(std::byte* const scratch, scratch_.Reserve(bytes));
  size_t offset = 0;
  for (Part& part : parts()) {
    const size_t size = slot_size(part);
    for (Part::Want& want : part.wants) {
      want.in_scratch = want.address == nullptr;
      if (want.in_scratch) want.address = scratch + std::exchange(offset, offset + size);
    }
    offset = RoundUp(offset, kPieceAlignment);
  }
  return absl::OkStatus();
}

absl::Status Batch::Load(ThreadPool* pool) {
  transfers_.clear();
  for (Part& part : parts()) {
    part.loaded += std::ssize(part.loads);
    transfers_.push_back({part.table->below, absl::MakeSpan(part.loads)});
  }
  const absl::Status status = mover.Load(transfers_, pool);
  if (!status.ok()) {
    for (Part& part : parts()) part.loads.clear();
  }
  return status;
}

absl::Status Batch::SaveOutgoing(ThreadPool* pool) {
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
  return mover.Save(transfers_, pool);
}

}  // namespace larder::ps
