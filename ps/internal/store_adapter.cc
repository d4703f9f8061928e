#include "ps/internal/store_adapter.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "ps/random_row.h"

namespace larder::ps {

StoreAdapter::StoreAdapter(const RowStore& store, UnknownIds unknown_ids)
    : RowStore(store.schema()),
      unknown_ids_(unknown_ids),
      writable_(store.writable()),
      reads_wait_(store.reads_wait()) {}

absl::StatusOr<std::shared_ptr<StoreAdapter>> StoreAdapter::Create(std::shared_ptr<RowStore> store,
                                                                   UnknownIds unknown_ids) {
  std::shared_ptr<StoreAdapter> adapter(new StoreAdapter(*store, unknown_ids));
  LARDER_ASSIGN_OR_RETURN(adapter->backing_, adapter->BackingOf(std::move(store)));
  return adapter;
}

absl::StatusOr<StoreAdapter::Backing> StoreAdapter::PrepareReplacement(
    std::shared_ptr<RowStore> store) {
  if (store == nullptr || writable_ || store->writable())
    return WithTableName(
        absl::InvalidArgumentError("only a read-only store can replace, or be replaced"));
  if (!store->schema().HasLayoutOf(schema())) {
    return absl::InvalidArgumentError(absl::StrCat("table ", store->schema().ToString(),
                                                   " cannot replace ", schema().ToString()));
  }
  return BackingOf(std::move(store));
}

absl::StatusOr<StoreAdapter::Backing> StoreAdapter::BackingOf(std::shared_ptr<RowStore> store) {
  LARDER_RETURN_IF_ERROR(store->schema().Validate());
  if (unknown_ids_.action == UnknownIds::Action::kInitialize && !schema().type.can_pool()) {
    return WithTableName(absl::InvalidArgumentError(
        absl::StrCat("rows of ", schema().type.ToString(), " cannot be random")));
  }
  Backing backing{.store = std::move(store)};
  if (unknown_ids_.action != UnknownIds::Action::kRow) return backing;
  backing.substitute_record.resize(schema().record_size());
  RowRef row{unknown_ids_.substitute_id, backing.substitute_record.data()};
  LARDER_RETURN_IF_ERROR(CallStore([&] { return backing.store->Read({&row, 1}); }));
  if (row.found) return backing;
  return WithTableName(absl::NotFoundError(
      absl::StrCat("unknown ids are to give the row with the id ", row.id, ", and there is none")));
}

bool StoreAdapter::Swap(Backing& backing) {
  std::swap(backing_, backing);
  return backing_.substitute_record != backing.substitute_record;
}

void StoreAdapter::AddCountsTo(TableStats& stats) const {
  stats.store_reads += reads_;
  stats.writebacks += writes_;
  stats.store_errors += errors_;
  stats.store_calls += calls_;
  stats.store_nanoseconds += nanoseconds_;
}

absl::Status StoreAdapter::CallStore(absl::FunctionRef<absl::Status()> call) {
  const auto start = std::chrono::steady_clock::now();
  const absl::Status status = call();
  nanoseconds_ += std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
  ++calls_;
  if (!status.ok()) ++errors_;
  return WithTableName(status);
}

absl::Status StoreAdapter::Read(absl::Span<RowRef> rows) {
  LARDER_RETURN_IF_ERROR(CallStore([&] { return backing_.store->Read(rows); }));
  if (const bool waits = backing_.store->reads_wait(); waits != reads_wait_) reads_wait_ = waits;
  for (const RowRef& row : rows) {
    if (!row.found) Substitute(row);
  }
  reads_ += std::ssize(rows);
  return absl::OkStatus();
}

absl::Status StoreAdapter::Write(absl::Span<const RowRef> rows) {
  LARDER_RETURN_IF_ERROR(CallStore([&] { return backing_.store->Write(rows); }));
  writes_ += std::ssize(rows);
  return absl::OkStatus();
}

absl::Status StoreAdapter::WithTableName(const absl::Status& status) const {
  return status.ok() ? status : Annotate(status, absl::StrCat("table '", schema().name, "'"));
}

absl::Status StoreAdapter::NoRow(int64_t id) const {
  return WithTableName(absl::NotFoundError(absl::StrCat("no row has the id ", id)));
}

void StoreAdapter::Substitute(const RowRef& row) const {
  if (unknown_ids_.action == UnknownIds::Action::kRow && !writable_) {
    std::ranges::copy(backing_.substitute_record, row.data);
    return;
  }
  std::fill_n(row.data, schema().record_size(), std::byte{0});
  if (unknown_ids_.action != UnknownIds::Action::kInitialize) return;
  FillRandomRow(unknown_ids_.seed, unknown_ids_.scale, schema(), row);
}

}  // namespace larder::ps
