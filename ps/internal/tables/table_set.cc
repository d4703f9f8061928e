#include "ps/internal/tables/table_set.h"

#include <algorithm>

#include "base/concurrency/try_each.h"
#include "base/status.h"

namespace larder::ps {

TableSet::TableSet(CacheState& cache, size_t size)
    : cache_(cache), tables_(size), step_runner_(cache), batch_(cache.device_tier) {}

void TableSet::Join(TableState& table) {
  const std::scoped_lock lock(mutex_);
  tables_[table.index()] = &table;
}

void TableSet::Leave(TableState& table) {
  const std::scoped_lock lock(mutex_);
  step_runner_.Abandon();  // Tables that take steps all leave together.
  tables_[table.index()] = nullptr;
}

absl::StatusOr<ReaderWriterLock::Guard> TableSet::BeginReading() {
  while (true) {
    if (ReaderWriterLock::Guard reading = lock_.LockShared(); settled_) return reading;
    LARDER_RETURN_IF_ERROR(Exclusively([&] { return Settle(); }));
  }
}

absl::Status TableSet::Exclusively(absl::FunctionRef<absl::Status()> work) {
  const ReaderWriterLock::Guard writing = lock_.LockExclusive();
  if (!writing) {
    return absl::FailedPreconditionError(
        "a thread must end its leases on a set of tables before it changes, flushes or restores "
        "them");
  }
  const std::scoped_lock lock(mutex_);
  return work();
}

absl::Status TableSet::Change(absl::FunctionRef<absl::Status(TierBatch&)> work) {
  return Exclusively([&] {
    LARDER_RETURN_IF_ERROR(Settle());
    settled_ = false;
    const absl::Status status = work(batch_);
    Settle().IgnoreError();
    return status;
  });
}

absl::Status TableSet::Step(absl::Span<const TableGradients> gradients, const Optimizer& optimizer,
                            const GradientScale& scale) {
  return Change(
      [&](TierBatch&) { return step_runner_.Step(tables_, gradients, optimizer, scale); });
}

absl::Status TableSet::WriteBack() {
  LARDER_RETURN_IF_ERROR(Settle());
  return TryEach(&cache_.pool, tables_.size(), [&](size_t i) {
    return tables_[i] == nullptr ? absl::OkStatus() : tables_[i]->SaveChanges();
  });
}

void TableSet::Discard() {
  settled_ = false;
  loaded_ = false;
  step_runner_.Abandon();
  for (TableState* table : tables_) {
    if (table != nullptr) table->Discard();
  }
}

absl::Status TableSet::Settle() {
  if (settled_) return absl::OkStatus();
  LARDER_RETURN_IF_ERROR(step_runner_.Settle());
  if (!loaded_) {
    LARDER_RETURN_IF_ERROR(TryEach(&cache_.pool, tables_.size(), [&](size_t i) {
      WritableRows* const rows = tables_[i] == nullptr ? nullptr : tables_[i]->writable_rows();
      return rows == nullptr ? absl::OkStatus() : rows->Load();
    }));
    loaded_ = true;
  }
  const bool any_resident = std::ranges::any_of(
      tables_, [](const TableState* table) { return table != nullptr && table->resident(); });
  LARDER_RETURN_IF_ERROR(
      TryEach(any_resident ? nullptr : &cache_.pool, tables_.size(), [&](size_t i) {
        return tables_[i] == nullptr ? absl::OkStatus() : tables_[i]->StoreCommitted(batch_);
      }));
  settled_ = true;
  return absl::OkStatus();
}

}  // namespace larder::ps
