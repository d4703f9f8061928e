// The files of a TrainableTables. They hold only the rows that have been written, and every other
// row is computed from its table's description when it is read.

#ifndef LARDER_PS_TRAINABLE_WORKING_TABLES_H_
#define LARDER_PS_TRAINABLE_WORKING_TABLES_H_

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ps/store/flat/flat_tables.h"
#include "ps/store/row_store.h"
#include "ps/store/writable_tables.h"
#include "ps/trainable/description.h"
#include "ps/trainable/run_folder.h"

namespace larder::ps {

// The working folder is removed once this object and all stores that it gave out are destroyed. The
// rules for threads and errors are those of WritableTables.
class WorkingTables final : public WritableTables {
 public:
  // Starts with the rows of the checkpoint at `checkpoint_path`, which `run` must have made, or
  // with no written rows if the path is empty.
  static absl::StatusOr<std::shared_ptr<WorkingTables>> Open(std::shared_ptr<RunFolder> run,
                                                             std::vector<TableDescription> tables,
                                                             const std::string& checkpoint_path);

  const std::vector<std::shared_ptr<RowStore>>& tables() const override { return tables_; }
  absl::Status Flush(std::string_view state) override;
  absl::StatusOr<std::string> ReadState() override;

  const std::shared_ptr<RunFolder>& run() const;
  // The records that have been written.
  const std::shared_ptr<RowStore>& written(size_t table) const { return written_[table]; }
  // See TrainableTables::Rows.
  absl::StatusOr<std::shared_ptr<RowStore>> Rows(size_t table) const;

  // Adds a checkpoint to the run, and returns its name.
  absl::StatusOr<std::string> AddCheckpoint();

  // Makes all later writes do nothing. Call it before other working tables append to shared files.
  void IgnoreWrites();

  struct Files;

 private:
  WorkingTables() = default;

  std::shared_ptr<Files> files_;
  std::vector<std::shared_ptr<RowStore>> written_;
  std::vector<std::shared_ptr<RowStore>> tables_;
};

// The tables of a checkpoint, in order. DataLoss if the checkpoint is damaged.
absl::StatusOr<std::vector<TableSchema>> ReadCheckpointSchemas(const std::string& path);

// Opens the written records of each of a checkpoint's tables, to be read.
absl::StatusOr<std::vector<std::shared_ptr<RowStore>>> OpenCheckpoint(const std::string& path);

// Fills the optimizer state of a record of this table with its initial value.
void FillInitialState(const TableDescription& table, std::byte* record);

}  // namespace larder::ps

#endif  // LARDER_PS_TRAINABLE_WORKING_TABLES_H_
