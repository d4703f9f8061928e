// Keeps a set of tables and a state string in a folder of flat files. This is how stored format 2
// holds both published generations and writable tables. The folder contains:
//
//   rows-G-N   the records and indexes of group G (table_group.h). With n groups, table i is in
//              group i % n
//   state-N    the state, unless it is empty
//   head       which of those files are current, and where each table's index is (head.h)
//
// No byte is ever overwritten. A flush syncs the other files and then replaces the head atomically,
// so after a crash the folder holds exactly the last flush. For the same reason, hard links to the
// files are a snapshot.

#ifndef LARDER_PS_STORE_FLAT_FLAT_TABLES_H_
#define LARDER_PS_STORE_FLAT_FLAT_TABLES_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ps/store/flat/flat_options.h"
#include "ps/store/row_store.h"

namespace larder::ps {

class TableGroup;

// Any number of processes may read a folder that none is writing. A full disk is ResourceExhausted,
// and damage is DataLoss. A call that failed may be repeated. Tables may be read, scanned and
// written from any thread, as RowStores may. The other methods must be called one at a time, and
// while no table is being written.
class FlatTables {
 public:
  // Whether the folder has been flushed at least once.
  static bool AreIn(const std::string& folder);

  // Opens the last flush. A writer removes all other files from the folder.
  static absl::StatusOr<std::unique_ptr<FlatTables>> Open(const std::string& folder,
                                                          const std::vector<TableSchema>& schemas,
                                                          const FlatOptions& options);

  // Starts empty tables in a folder that has no head. The first flush removes all other files.
  static absl::StatusOr<std::unique_ptr<FlatTables>> Create(const std::string& folder,
                                                            const std::vector<TableSchema>& schemas,
                                                            const FlatOptions& options);

  ~FlatTables();

  // The table, to read or scan. The result may outlive this object. It may miss later writes, so
  // get it anew for each call.
  std::shared_ptr<RowStore> Snapshot(size_t table) const;

  absl::Status Write(size_t table, absl::Span<const RowRef> rows);
  // Counts as a write. Ids that the table lacks are ignored.
  absl::Status Erase(size_t table, absl::Span<const int64_t> ids);
  // Reads nothing if the tables were sealed. A reader of other tables may get DataLoss.
  absl::StatusOr<int64_t> CountRows(size_t table);

  absl::StatusOr<std::string> ReadState() const;
  // InvalidArgument for a state over 1 GiB.
  absl::Status Flush(std::string_view state);

  // Flushes the tables in the form that is fastest to read, with little garbage.
  absl::Status Seal();

  // Removes the rows files unless the folder has a head. Only the destructor may follow.
  void RemoveIfNeverFlushed();

 private:
  FlatTables(std::string folder, const std::vector<TableSchema>& schemas, size_t groups,
             const FlatOptions& options);

  std::string StatePath(int64_t number) const;
  TableGroup& GroupOf(size_t table) const { return *groups_[table % groups_.size()]; }
  size_t IndexInGroup(size_t table) const { return table / groups_.size(); }
  absl::Status RemoveOtherFiles() const;

  const std::string folder_;
  std::vector<std::unique_ptr<TableGroup>> groups_;
  // A flush that failed may still have replaced the head, so its number is not used again.
  int64_t last_state_file_ = 0;
  int64_t state_file_ = 0;
  uint32_t state_checksum_ = 0;
};

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_FLAT_FLAT_TABLES_H_
