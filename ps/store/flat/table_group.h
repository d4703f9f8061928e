// The tables that share one rows file. Replaced records stay in the file as garbage. Once that is
// more than half of the file, a write first copies the live records to the group's next file.

#ifndef LARDER_PS_STORE_FLAT_TABLE_GROUP_H_
#define LARDER_PS_STORE_FLAT_TABLE_GROUP_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ps/store/flat/flat_options.h"
#include "ps/store/flat/flat_table.h"
#include "ps/store/row_store.h"

namespace larder::ps {

// All that is needed to find a group's tables.
struct GroupRoot {
  int64_t file = 0;  // The number at the end of the file's name.
  uint64_t salt = 0;
  int64_t size = 0;  // The file may have grown since.
  std::vector<TableRoot> tables;
};

// The rules for threads and errors are those of FlatTables.
class TableGroup {
 public:
  // The path of a rows file is `prefix` and a number. Call Open or Create next.
  TableGroup(std::string prefix, std::vector<TableSchema> schemas, const FlatOptions& options,
             std::shared_ptr<LevelBudget> levels)
      : prefix_(std::move(prefix)),
        schemas_(std::move(schemas)),
        options_(options),
        levels_(std::move(levels)) {}

  absl::Status Open(const GroupRoot& root);
  absl::Status Create();

  // The current rows file.
  std::string path() const;

  std::shared_ptr<RowStore> Snapshot(size_t table) const;
  absl::Status Write(size_t table, absl::Span<const RowRef> rows);
  absl::Status Erase(size_t table, absl::Span<const int64_t> ids);
  absl::StatusOr<int64_t> CountRows(size_t table);

  // Brings the tables into the form that is fastest to read, with little garbage.
  absl::Status Compact();

  // Makes the tables durable in the current file. From now on, only the caller may remove that
  // file.
  absl::StatusOr<GroupRoot> Save();

 private:
  struct Contents;

  std::string PathOf(int64_t file) const;
  std::shared_ptr<Contents> Current() const;
  absl::StatusOr<std::shared_ptr<Contents>> NewContents(int64_t number,
                                                        std::shared_ptr<RecordFile> file,
                                                        const std::vector<TableRoot>& roots,
                                                        FlatOptions::Mode mode) const;
  absl::StatusOr<std::shared_ptr<Contents>> EmptyContents(int64_t number,
                                                          FlatOptions::Mode mode) const;
  absl::Status CollectGarbageIfDue();
  // Copies the live records to a new file, in the order of their ids.
  absl::Status Rewrite();

  const std::string prefix_;
  const std::vector<TableSchema> schemas_;
  const FlatOptions options_;
  const std::shared_ptr<LevelBudget> levels_;
  mutable std::mutex mutex_;  // Guards `contents_`.
  std::shared_ptr<Contents> contents_;
  std::shared_mutex rewrite_mutex_;  // Writers share it, and a rewrite excludes them.
  // The size of the file at which a write next measures the garbage.
  std::atomic<int64_t> check_at_ = 0;
};

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_FLAT_TABLE_GROUP_H_
