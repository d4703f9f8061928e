// The writable store of the tables that train. It keeps the rows that training has changed in a
// folder with checkpoints, and reads all other rows from the base tables.

#ifndef LARDER_FLOW_MODEL_TRAIN_TABLES_OVERLAY_H_
#define LARDER_FLOW_MODEL_TRAIN_TABLES_OVERLAY_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "ps/store/rocksdb/rocksdb_tables.h"
#include "ps/store/writable_tables.h"

namespace larder::train {

// Writing a record that is not finite is InvalidArgument, so no checkpoint ever holds one.
class Overlay final : public ps::WritableTables {
 public:
  // Each table in `options` that has a base must be float32, and is one of tables(). Tables without
  // a base come last, hold the caller's own records, and are reached only through `changes` and
  // Erase. Fails as OpenRocksDbTables does.
  static absl::StatusOr<std::shared_ptr<Overlay>> Open(const std::string& folder,
                                                       const ps::RocksDbTablesOptions& options);

  // The table's changed records alone, without the base rows.
  const std::shared_ptr<ps::RowStore>& changes(size_t table) const {
    return folder_->tables()[table];
  }

  // The base rows that show through.
  ps::RowStore& base(size_t table) const;
  // From now on only these ids of a keyed table's base show through, or all if `ids` is unset.
  // Thread-safe.
  void LimitBase(size_t table, std::optional<std::vector<int64_t>> ids);

  const std::vector<std::shared_ptr<ps::RowStore>>& tables() const override { return tables_; }
  absl::Status Erase(size_t table, absl::Span<const int64_t> ids) override {
    return folder_->Erase(table, ids);
  }
  absl::Status Flush(std::string_view state) override { return folder_->Flush(state); }
  absl::StatusOr<std::string> ReadState() override { return folder_->ReadState(); }
  bool supports_checkpoints() const override { return true; }
  bool has_checkpoint() const override { return folder_->has_checkpoint(); }
  absl::Status Checkpoint(std::string_view state) override { return folder_->Checkpoint(state); }
  absl::Status Restore() override { return folder_->Restore(); }

 private:
  class Base;

  explicit Overlay(std::shared_ptr<WritableTables> folder) : folder_(std::move(folder)) {}

  const std::shared_ptr<WritableTables> folder_;
  std::vector<std::shared_ptr<ps::RowStore>> tables_;
  std::vector<std::shared_ptr<Base>> bases_;
};

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_TABLES_OVERLAY_H_
