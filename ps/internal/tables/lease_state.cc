#include "ps/internal/tables/lease_state.h"

#include <algorithm>
#include <utility>

#include "base/numbers/rounding.h"
#include "base/status.h"

namespace larder::ps {
namespace {

bool ResidentTableLacks(const TableState& table, int64_t id) {
  const WritableRows* const rows = table.writable_rows();
  return id < 0 || id >= table.schema().rows || (rows != nullptr && rows->Lacks(id));
}

// Kernels do not check a resident table's ids, so an unknown id must be caught here.
int64_t CountUnknownResidentIds(const Lookup& lookup) {
  const TableState& table = TableState::Of(lookup.table);
  const bool complete = table.writable_rows() == nullptr || !table.writable_rows()->may_lack_rows();
  if (complete && lookup.ids_in_range) return 0;
  const int64_t rows = table.schema().rows;
  return std::ranges::count_if(lookup.ids, [&](int64_t id) {
    return (complete ? id < 0 || id >= rows : ResidentTableLacks(table, id)) &&
           id != lookup.padding_id;
  });
}

}  // namespace

LeaseState::LeaseState(CacheState& cache)
    : cache_(cache),
      memory_(cache.device_tier.memory()),
      host_indices_(memory_.host_side()),
      device_indices_(memory_),
      host_rows_(memory_.host_side()),
      batch_(cache.device_tier) {}

absl::Status LeaseState::Acquire(absl::Span<const Lookup> lookups, Stream& compute) {
  held_ = true;
  LARDER_RETURN_IF_ERROR(CheckStores(lookups));
  LARDER_RETURN_IF_ERROR(LockSets(lookups));
  const size_t count = PlanLists(lookups);
  // These free the caches of tables whose copies are now complete.
  cache_.device_tier.Maintain();
  cache_.host_tier.Maintain();
  int64_t* indices = nullptr;
  if (count > 0) {
    LARDER_ASSIGN_OR_RETURN(indices, host_indices_.Reserve<int64_t>(count));
    LARDER_RETURN_IF_ERROR(FillLists(lookups, indices));
  }
  if (!CountAndAccept(lookups)) return Refusal(lookups);
  return count == 0 || memory_.is_host() ? absl::OkStatus()
                                         : Deliver(lookups, {indices, count}, compute);
}

void LeaseState::Release() {
  // The compute stream has already reported any failure. Synchronizing clears the failure from the
  // copy stream, so that the next batch does not see it.
  if (copy_stream_ != nullptr) {
    memory_.context->MakeCurrent().IgnoreError();
    std::exchange(copy_stream_, nullptr)->Synchronize().IgnoreError();
  }
  batch_.Release();
  set_locks_.clear();
  held_ = false;
}

absl::Status LeaseState::CheckStores(absl::Span<const Lookup> lookups) {
  checked_origins_.clear();
  for (const Lookup& lookup : lookups) {
    const StoreAdapter& adapter = TableState::Of(lookup.table).adapter();
    const void* const origin = adapter.store().origin();
    if (origin == nullptr || std::ranges::find(checked_origins_, origin) != checked_origins_.end())
      continue;
    checked_origins_.push_back(origin);
    LARDER_RETURN_IF_ERROR(adapter.WithTableName(adapter.store().CheckUnchanged()));
  }
  return absl::OkStatus();
}

absl::Status LeaseState::LockSets(absl::Span<const Lookup> lookups) {
  sets_.clear();
  for (const Lookup& lookup : lookups) {
    const TableState& table = TableState::Of(lookup.table);
    if (table.adapter().writable()) sets_.push_back(&table.set());
  }
  std::ranges::sort(sets_);
  sets_.erase(std::ranges::unique(sets_).begin(), sets_.end());
  for (TableSet* set : sets_) {
    LARDER_ASSIGN_OR_RETURN(set_locks_.emplace_back(), set->BeginReading());
  }
  return absl::OkStatus();
}

size_t LeaseState::PlanLists(absl::Span<const Lookup> lookups) {
  lists_.clear();
  cached_.clear();
  size_t count = 0;
  for (const Lookup& lookup : lookups) {
    TableState& table = TableState::Of(lookup.table);
    RowList& list = lists_.emplace_back(RowList{.count = std::ssize(lookup.ids)});
    if (const std::byte* const data = table.ResidentData(); data != nullptr) {
      list.base = reinterpret_cast<uintptr_t>(data);
      list.stride = static_cast<int64_t>(memory_.SlotSize(table.schema().record_size()));
      if (memory_.is_host() && lookup.padding_id.value_or(kNoRow) == kNoRow)
        list.indices = lookup.ids.data();
    }
    if (list.indices == nullptr) count += lookup.ids.size();
  }
  return count;
}

absl::Status LeaseState::FillLists(absl::Span<const Lookup> lookups, int64_t* indices) {
  requests_.clear();
  substitute_addresses_.resize(lookups.size());
  for (size_t i = 0; i < lookups.size(); ++i) {
    const Lookup& lookup = lookups[i];
    if (lists_[i].indices != nullptr) continue;
    lists_[i].indices = indices;
    if (lists_[i].base != 0) {
      std::ranges::replace_copy(lookup.ids, indices, lookup.padding_id.value_or(kNoRow), kNoRow);
    } else {
      TableState& table = TableState::Of(lookup.table);
      requests_.push_back({&table.tier_table(), lookup.ids, lookup.padding_id, indices});
      table.staged_rows().CountLookups(std::ssize(lookup.ids));
      if (std::ranges::find(cached_, &table) == cached_.end()) {
        if (const int64_t* const substitute = table.adapter().redirection())
          requests_.push_back({&table.tier_table(),
                               {substitute, 1},
                               std::nullopt,
                               &substitute_addresses_[cached_.size()]});
        cached_.push_back(&table);
      }
    }
    indices += lookup.ids.size();
  }
  if (requests_.empty()) return absl::OkStatus();
  LARDER_RETURN_IF_ERROR(batch_.Resolve(requests_, TierBatch::Intent::kRead, &cache_.pool));
  for (size_t i = 0; i < cached_.size(); ++i) {
    if (cached_[i]->adapter().redirection() == nullptr) continue;
    for (const IdPosition& unknown : batch_.outcomes()[i].unknown)
      *unknown.address = substitute_addresses_[i];
  }
  return absl::OkStatus();
}

absl::Status LeaseState::Deliver(absl::Span<const Lookup> lookups, absl::Span<int64_t> indices,
                                 Stream& compute) {
  LARDER_ASSIGN_OR_RETURN(copy_stream_, batch_.copier().stream());
  if (delivered_ == nullptr) {
    LARDER_ASSIGN_OR_RETURN(delivered_, memory_.context->CreateEvent());
  }
  LARDER_RETURN_IF_ERROR(memory_.kernels->computes_on_rows() ? UploadLists(indices)
                                                             : DownloadRows(lookups, indices));
  copy_stream_->Record(*delivered_);
  compute.Wait(*delivered_);
  return absl::OkStatus();
}

absl::Status LeaseState::UploadLists(absl::Span<const int64_t> indices) {
  LARDER_ASSIGN_OR_RETURN(int64_t* const uploaded,
                          device_indices_.Reserve<int64_t>(indices.size()));
  copy_stream_->Copy(CopyKind::kHostToDevice, uploaded, indices.data(),
                     indices.size() * sizeof(int64_t));
  for (RowList& list : lists_) list.indices = uploaded + (list.indices - indices.data());
  return absl::OkStatus();
}

absl::Status LeaseState::DownloadRows(absl::Span<const Lookup> lookups,
                                      absl::Span<int64_t> indices) {
  const auto row_size = [&](size_t i) {
    return memory_.SlotSize(lookups[i].table->schema().row_size());
  };
  const auto piece_size = [&](size_t i) {
    return RoundUp(distinct_[i].size() * row_size(i), kPieceAlignment);
  };
  distinct_.resize(std::max(distinct_.size(), lists_.size()));
  size_t bytes = 0;
  for (size_t i = 0; i < lists_.size(); ++i) {
    const absl::Span<int64_t> list =
        indices.subspan(lists_[i].indices - indices.data(), lists_[i].count);
    // The rows are sorted by address, so that adjacent rows are transferred in one copy.
    std::vector<int64_t>& distinct = distinct_[i];
    distinct.assign(list.begin(), list.end());
    std::erase(distinct, kNoRow);
    std::ranges::sort(distinct);
    distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());
    for (int64_t& index : list) {
      if (index != kNoRow) index = std::ranges::lower_bound(distinct, index) - distinct.begin();
    }
    bytes += piece_size(i);
  }
  LARDER_ASSIGN_OR_RETURN(std::byte * next, host_rows_.Reserve(bytes));
  for (size_t i = 0; i < lists_.size(); ++i) {
    RowList& list = lists_[i];
    memory_.kernels->SwapOut(
        *copy_stream_, {list.base, list.stride, distinct_[i].data(), std::ssize(distinct_[i])},
        next, row_size(i));
    list.base = reinterpret_cast<uintptr_t>(next);
    list.stride = static_cast<int64_t>(row_size(i));
    next += piece_size(i);
  }
  return absl::OkStatus();
}

bool LeaseState::CountAndAccept(absl::Span<const Lookup> lookups) {
  bool accepted = true;
  for (size_t i = 0; i < lookups.size(); ++i) {
    if (lists_[i].base == 0) continue;
    const Lookup& lookup = lookups[i];
    TableState& table = TableState::Of(lookup.table);
    const int64_t padding =
        lookup.padding_id ? std::ranges::count(lookup.ids, *lookup.padding_id) : 0;
    const int64_t unknown = CountUnknownResidentIds(lookup);
    table.CountLookups(std::ssize(lookup.ids) - padding, 0);
    table.CountUnknownIds(unknown, /*substituted=*/false);
    accepted &= unknown == 0;
  }
  for (size_t i = 0; i < cached_.size(); ++i)
    accepted &=
        batch_.outcomes()[i].unknown.empty() || !cached_[i]->adapter().refuses_unknown_ids();
  for (size_t i = 0; i < cached_.size(); ++i) {
    TableState& table = *cached_[i];
    const TierBatch::Outcome& outcome = batch_.outcomes()[i];
    table.ResumeCopy();
    const int64_t asked = outcome.lookups - (table.adapter().redirection() != nullptr ? 1 : 0);
    table.CountLookups(asked, std::min(outcome.fetched, asked));
    table.CountUnknownIds(std::ssize(outcome.unknown), /*substituted=*/accepted);
  }
  return accepted;
}

absl::Status LeaseState::Refusal(absl::Span<const Lookup> lookups) {
  // The lists lie end to end, so the first refused id of the cached tables has the lowest address.
  const int64_t* first = nullptr;
  for (size_t i = 0; i < cached_.size(); ++i) {
    if (!cached_[i]->adapter().refuses_unknown_ids()) continue;
    for (const IdPosition& unknown : batch_.outcomes()[i].unknown) {
      if (first == nullptr || unknown.address < first) first = unknown.address;
    }
  }
  for (size_t i = 0; i < lookups.size(); ++i) {
    const TableState& table = TableState::Of(lookups[i].table);
    for (size_t j = 0; j < lookups[i].ids.size(); ++j) {
      const int64_t id = lookups[i].ids[j];
      if (lists_[i].base == 0 ? lists_[i].indices + j == first
                              : id != lookups[i].padding_id && ResidentTableLacks(table, id)) {
        return internal::WithRefusedId(table.adapter().NoRow(id), {i, id});
      }
    }
  }
  return absl::InternalError("a batch was refused, and has no unknown id");
}

}  // namespace larder::ps
