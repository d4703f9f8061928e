#include "ps/internal/lease_state.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace larder::ps {

absl::Status ReadGuard::Begin(absl::Span<const Lookup> lookups) {
  for (const Lookup& lookup : lookups) {
    TableState& table = TableState::Of(lookup.table);
    if (table.source().writable()) tables_.push_back(&table);
  }
  std::ranges::sort(tables_);
  tables_.erase(std::ranges::unique(tables_).begin(), tables_.end());
  for (size_t i = 0; i < tables_.size(); ++i) {
    if (absl::Status status = tables_[i]->BeginReading(); !status.ok()) {
      tables_.resize(i);
      return status;
    }
  }
  return absl::OkStatus();
}

void ReadGuard::End() {
  for (TableState* table : tables_) table->EndReading();
  tables_.clear();
}

namespace {

// Kernels read a resident table at whatever address an id gives.
absl::Status CheckResidentIds(const Lookup& lookup) {
  const TableState& table = TableState::Of(lookup.table);
  if (lookup.ids_in_range || !table.resident()) return absl::OkStatus();
  const int64_t rows = table.schema().rows;
  for (const int64_t id : lookup.ids) {
    if ((id >= 0 && id < rows) || id == lookup.padding_id) continue;
    return table.source().Blame(absl::NotFoundError(absl::StrCat("no row has the id ", id)));
  }
  return absl::OkStatus();
}

}  // namespace

LeaseState::LeaseState(CacheState& cache)
    : cache_(cache),
      memory_(cache.device_tier.memory()),
      host_indices_(memory_.host_side()),
      device_indices_(memory_),
      batch_(memory_) {}

absl::Status LeaseState::Acquire(absl::Span<const Lookup> lookups, Stream& compute) {
  held_ = true;
  for (const Lookup& lookup : lookups) LARDER_RETURN_IF_ERROR(CheckResidentIds(lookup));
  LARDER_RETURN_IF_ERROR(CheckStores(lookups));
  LARDER_RETURN_IF_ERROR(guard_.Begin(lookups));
  if (const size_t count = PlanLists(lookups); count > 0) {
    LARDER_ASSIGN_OR_RETURN(int64_t* const indices, host_indices_.Reserve<int64_t>(count));
    LARDER_RETURN_IF_ERROR(FillLists(lookups, indices));
    if (!memory_.is_host()) LARDER_RETURN_IF_ERROR(UploadLists(indices, count, compute));
  }
  Count(lookups);
  return absl::OkStatus();
}

void LeaseState::Release() {
  // The compute stream has reported any failure, which must not linger for the next batch.
  if (upload_stream_ != nullptr) {
    memory_.context->MakeCurrent().IgnoreError();
    std::exchange(upload_stream_, nullptr)->Synchronize().IgnoreError();
  }
  if (std::exchange(pinned_, false)) cache_.device_tier.Unpin(&cache_.pool, batch_);
  guard_.End();
  held_ = false;
}

absl::Status LeaseState::CheckStores(absl::Span<const Lookup> lookups) {
  checked_origins_.clear();
  for (const Lookup& lookup : lookups) {
    const Source& source = TableState::Of(lookup.table).source();
    const void* const origin = source.store().origin();
    if (origin == nullptr || std::ranges::find(checked_origins_, origin) != checked_origins_.end())
      continue;
    checked_origins_.push_back(origin);
    LARDER_RETURN_IF_ERROR(source.Blame(source.store().CheckUnchanged()));
  }
  return absl::OkStatus();
}

size_t LeaseState::PlanLists(absl::Span<const Lookup> lookups) {
  lists_.clear();
  size_t count = 0;
  for (const Lookup& lookup : lookups) {
    const TableState& table = TableState::Of(lookup.table);
    RowList& list = lists_.emplace_back(RowList{.count = std::ssize(lookup.ids)});
    if (const std::byte* const data = table.resident_data(); data != nullptr) {
      list.base = reinterpret_cast<uintptr_t>(data);
      list.stride = static_cast<int64_t>(table.schema().record_size());
      if (memory_.is_host() && lookup.padding_id.value_or(kNoRow) == kNoRow)
        list.indices = lookup.ids.data();
    }
    if (list.indices == nullptr) count += lookup.ids.size();
  }
  return count;
}

absl::Status LeaseState::FillLists(absl::Span<const Lookup> lookups, int64_t* indices) {
  requests_.clear();
  for (size_t i = 0; i < lookups.size(); ++i) {
    const Lookup& lookup = lookups[i];
    if (lists_[i].indices != nullptr) continue;
    lists_[i].indices = indices;
    if (lists_[i].base != 0) {
      std::ranges::replace_copy(lookup.ids, indices, lookup.padding_id.value_or(kNoRow), kNoRow);
    } else {
      requests_.push_back(
          {&TableState::Of(lookup.table).tier_table(), lookup.ids, lookup.padding_id, indices});
    }
    indices += lookup.ids.size();
  }
  if (requests_.empty()) return absl::OkStatus();
  LARDER_RETURN_IF_ERROR(cache_.device_tier.Pin(requests_, Intent::kRead, &cache_.pool, batch_));
  pinned_ = true;
  return absl::OkStatus();
}

absl::Status LeaseState::UploadLists(const int64_t* indices, size_t count, Stream& compute) {
  LARDER_ASSIGN_OR_RETURN(int64_t* const device_indices, device_indices_.Reserve<int64_t>(count));
  LARDER_ASSIGN_OR_RETURN(upload_stream_, batch_.mover.stream());
  if (uploaded_ == nullptr) {
    LARDER_ASSIGN_OR_RETURN(uploaded_, memory_.context->CreateEvent());
  }
  upload_stream_->Copy(CopyKind::kHostToDevice, device_indices, indices, count * sizeof(int64_t));
  upload_stream_->Record(*uploaded_);
  compute.Wait(*uploaded_);
  for (RowList& list : lists_) list.indices = device_indices + (list.indices - indices);
  return absl::OkStatus();
}

void LeaseState::Count(absl::Span<const Lookup> lookups) {
  size_t next_part = 0;  // Parts are in the order of their tables' first lookups.
  for (size_t i = 0; i < lookups.size(); ++i) {
    const Lookup& lookup = lookups[i];
    TableState& table = TableState::Of(lookup.table);
    if (lists_[i].base != 0) {
      const int64_t padding =
          lookup.padding_id ? std::ranges::count(lookup.ids, *lookup.padding_id) : 0;
      table.CountLookups(std::ssize(lookup.ids) - padding, 0);
    } else if (pinned_ && next_part < batch_.parts().size() &&
               batch_.parts()[next_part].table == &table.tier_table()) {
      const Part& part = batch_.parts()[next_part++];
      table.CountLookups(part.lookups, part.loaded);
    }
  }
}

}  // namespace larder::ps
