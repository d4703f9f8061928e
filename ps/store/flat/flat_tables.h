// Keeps a set of tables and a state string in a folder of flat files. This is how stored format 2
// holds both published generations and writable tables. The folder contains:
//
//   rows-N    the records and indexes of all tables (record_file.h, flat_table.h)
//   state-N   the state, unless it is empty
//   head      which of those files are current, and where each table's index is (head.h)
//
// No byte is ever overwritten. A flush syncs the other files and then replaces the head atomically,
// so after a crash the folder holds exactly the last flush. For the same reason, hard links to the
// three files are a snapshot.
//
// Replaced records stay in the rows file as garbage. Once that is more than half of the file, a
// write first copies the live records to a new file.

#ifndef LARDER_PS_STORE_FLAT_FLAT_TABLES_H_
#define LARDER_PS_STORE_FLAT_FLAT_TABLES_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ps/store/row_store.h"

namespace larder::ps {

struct FlatOptions {
  enum class Mode : uint8_t {
    kRead,
    kWrite,
    kLoad,  // A bulk load of one table after another. Reads work, but are slow.
  };

  Mode mode = Mode::kRead;
  bool direct_io = false;
  // These two bound the memory of the indexes, whatever the size of the tables. The hash maps of
  // recent ids take up to 40 bytes for each id.
  int64_t recent_ids = 400'000;
  int64_t index_bytes = int64_t{mode == Mode::kRead ? 32 : 80} << 20;
  // How much garbage is never worth collecting.
  int64_t garbage_bytes = int64_t{64} << 20;
};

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
                                                          std::vector<TableSchema> schemas,
                                                          const FlatOptions& options);

  // Starts empty tables in a folder that has no head. The first flush removes all other files.
  static absl::StatusOr<std::unique_ptr<FlatTables>> Create(const std::string& folder,
                                                            std::vector<TableSchema> schemas,
                                                            const FlatOptions& options);

  ~FlatTables();

  // The table, to read or scan. The result may outlive this object. It may miss later writes, so
  // get it anew for each call.
  std::shared_ptr<RowStore> Snapshot(size_t table) const;

  absl::Status Write(size_t table, absl::Span<const RowRef> rows);
  absl::StatusOr<int64_t> CountRows(size_t table);

  absl::StatusOr<std::string> ReadState() const;
  // InvalidArgument for a state over 1 GiB.
  absl::Status Flush(std::string_view state);

  // Flushes the tables in the form that is fastest to read, with little garbage.
  absl::Status Seal();

 private:
  struct Contents;

  FlatTables(std::string folder, std::vector<TableSchema> schemas, const FlatOptions& options);

  std::string PathOf(std::string_view kind, int64_t number) const;
  std::shared_ptr<Contents> Current() const;
  absl::StatusOr<std::shared_ptr<Contents>> NewContents(FlatOptions::Mode mode);
  absl::Status CollectGarbageIfDue();
  // Copies the live records to a new rows file, in the order of their ids.
  absl::Status Rewrite();
  absl::Status RemoveOtherFiles() const;

  const std::string folder_;
  const std::vector<TableSchema> schemas_;
  const FlatOptions options_;
  mutable std::mutex mutex_;  // Guards `contents_`.
  std::shared_ptr<Contents> contents_;
  std::shared_mutex rewrite_mutex_;  // Writers share it, and a rewrite excludes them.
  // The size of the rows file at which a write next measures the garbage.
  std::atomic<int64_t> check_at_ = 0;
  int64_t last_file_ = 0;
  int64_t state_file_ = 0;
  uint32_t state_checksum_ = 0;
};

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_FLAT_FLAT_TABLES_H_
