// A table's store as the tiers see it.

#ifndef LARDER_PS_INTERNAL_SOURCE_H_
#define LARDER_PS_INTERNAL_SOURCE_H_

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

// Fills every row, with a substitute if it is not found, and with zeros if the table refuses such
// ids. Counts the traffic, and puts the table's name in errors.
class Source final : public RowStore {
 public:
  // A store, with what the rule for unknown ids needs of it.
  struct Backing {
    std::shared_ptr<RowStore> store;
    std::vector<std::byte> named_record;  // For kRow.
  };

  static absl::StatusOr<std::shared_ptr<Source>> Create(std::shared_ptr<RowStore> store,
                                                        UnknownIds unknown_ids);

  // Fails as RowCache::ReplaceStores does.
  absl::StatusOr<Backing> PrepareReplacement(std::shared_ptr<RowStore> store);
  // Exchanges the backings, while nothing else uses the store. Whether the substitutes change.
  bool Swap(Backing& backing);

  const RowStore& store() const { return *backing_.store; }
  bool refuses_unknown_ids() const { return unknown_ids_.action == UnknownIds::Action::kError; }
  // A writable table's named row changes with each step, so it is not copied for unknown ids. They
  // are remembered as zeros, and whoever uses them turns to this id instead. Null for other tables.
  const int64_t* redirection() const {
    return writable_ && unknown_ids_.action == UnknownIds::Action::kRow
               ? &unknown_ids_.substitute_id
               : nullptr;
  }
  // Whether every id that reads may name is below schema().rows.
  bool bounded() const { return !schema().keyed && refuses_unknown_ids(); }
  void AddCountsTo(TableStats& stats) const;

  absl::Status Read(absl::Span<RowRef> rows) override;
  // Without substitutes, and without counting the rows as fetched.
  absl::Status ReadStored(absl::Span<RowRef> rows);
  // The same, but NotFound unless the store has them all.
  absl::Status ReadAll(absl::Span<RowRef> rows);
  bool writable() const override { return writable_; }
  absl::Status Write(absl::Span<const RowRef> rows) override;

  absl::Status Blame(const absl::Status& status) const;
  absl::Status NoRow(int64_t id) const;
  // NoRow for the least of them, if there is one and the table refuses it.
  absl::Status CheckUnknownIds(absl::Span<const int64_t> ids) const;

 private:
  Source(const RowStore& store, UnknownIds unknown_ids);

  absl::StatusOr<Backing> BackingOf(std::shared_ptr<RowStore> store);
  absl::Status CallStore(absl::FunctionRef<absl::Status()> call);
  void Substitute(const RowRef& row) const;

  const UnknownIds unknown_ids_;
  const bool writable_;
  Backing backing_;
  std::atomic<int64_t> reads_ = 0;
  std::atomic<int64_t> writes_ = 0;
  std::atomic<int64_t> calls_ = 0;
  std::atomic<int64_t> errors_ = 0;
  std::atomic<int64_t> nanoseconds_ = 0;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_SOURCE_H_
