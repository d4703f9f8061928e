// Adapts a table's store for the row cache. The adapter applies the table's rule for unknown ids,
// counts reads and writes, and lets the store be replaced.

#ifndef LARDER_PS_INTERNAL_STORE_ADAPTER_H_
#define LARDER_PS_INTERNAL_STORE_ADAPTER_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ps/store/row_store.h"
#include "ps/table.h"

namespace larder::ps {

// Read fills every row. A row that is not found gets its substitute, or zeros if unknown ids are
// errors. Error messages name the table.
class StoreAdapter final : public RowStore {
 public:
  // A store, with a copy of its substitute row.
  struct Backing {
    std::shared_ptr<RowStore> store;
    std::vector<std::byte> substitute_record;  // Empty unless the action is kRow.
  };

  static absl::StatusOr<std::shared_ptr<StoreAdapter>> Create(std::shared_ptr<RowStore> store,
                                                              UnknownIds unknown_ids);

  // Fails as RowCache::ReplaceStores does.
  absl::StatusOr<Backing> PrepareReplacement(std::shared_ptr<RowStore> store);
  // Exchanges the current backing with `backing`, and returns whether the substitute row differs.
  // Nothing else may be using the store.
  bool Swap(Backing& backing);

  const RowStore& store() const { return *backing_.store; }
  bool refuses_unknown_ids() const { return unknown_ids_.action == UnknownIds::Action::kError; }
  // The id to which callers must redirect unknown ids, or null if they need not. A writable table's
  // substitute row changes with each step, so Read does not copy that row for unknown ids. They are
  // cached as zeros, and callers use the row of this id instead.
  const int64_t* redirection() const {
    return writable_ && unknown_ids_.action == UnknownIds::Action::kRow
               ? &unknown_ids_.substitute_id
               : nullptr;
  }
  // Whether only the ids in [0, schema().rows) can be looked up without an error.
  bool bounded() const { return !schema().keyed && refuses_unknown_ids(); }
  void AddCountsTo(TableStats& stats) const;

  absl::Status Read(absl::Span<RowRef> rows) override;
  // As of the latest call, so that it may be asked while the store is replaced.
  bool reads_wait() const override { return reads_wait_; }
  bool writable() const override { return writable_; }
  absl::Status Write(absl::Span<const RowRef> rows) override;

  absl::Status WithTableName(const absl::Status& status) const;
  absl::Status NoRow(int64_t id) const;

 private:
  StoreAdapter(const RowStore& store, UnknownIds unknown_ids);

  absl::StatusOr<Backing> BackingOf(std::shared_ptr<RowStore> store);
  absl::Status CallStore(absl::FunctionRef<absl::Status()> call);
  void Substitute(const RowRef& row) const;

  const UnknownIds unknown_ids_;
  const bool writable_;
  Backing backing_;
  std::atomic<bool> reads_wait_;
  std::atomic<int64_t> reads_ = 0;
  std::atomic<int64_t> writes_ = 0;
  std::atomic<int64_t> calls_ = 0;
  std::atomic<int64_t> errors_ = 0;
  std::atomic<int64_t> nanoseconds_ = 0;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_STORE_ADAPTER_H_
