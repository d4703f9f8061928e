// One table in a RecordFile. A write appends the records, and an index says where the newest record
// of each id is. The index has three parts, which a read consults in this order:
//
// 1. A hash map in memory, of the ids that were written recently.
// 2. Runs (index_run.h), newest first. A full map becomes a run, and is merged with the runs that
//    are not much larger, so the number of runs is logarithmic in the number of ids.
// 3. The numbered records. If the table's first records have the ids 0, 1, 2 and so on, and lie end
//    to end, their offsets are computed. An imported dense table needs no other index.
//
// An erased id has an entry without a record, until a merge leaves nothing for that entry to hide.

#ifndef LARDER_PS_STORE_FLAT_FLAT_TABLE_H_
#define LARDER_PS_STORE_FLAT_FLAT_TABLE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <shared_mutex>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ps/store/flat/index_run.h"
#include "ps/store/flat/record_file.h"
#include "ps/store/row_store.h"

namespace larder::ps {

// All that is needed to find a table in its file.
struct TableRoot {
  static constexpr int64_t kScattered = -1;

  // Where the table's first record is.
  int64_t start = 0;
  // How many records were ever written, if they all lie end to end. Otherwise kScattered.
  int64_t packed = 0;
  int64_t numbered = 0;
  std::vector<RunRoot> runs;  // Oldest first.
};

// What the tables of one file share.
struct TableSpace {
  std::shared_ptr<RecordFile> file;
  // Set only for a bulk load, which does not read. Runs then wait here until they are merged once,
  // so that `file` gets no garbage.
  std::shared_ptr<RecordFile> scratch;
  std::shared_ptr<LevelBudget> levels;
  // While the hash maps have more than `max_recent` ids together, a write empties its table's map
  // unless that has fewer than `min_run` ids.
  int64_t max_recent = 0;
  int64_t min_run = 0;
  bool read_only = false;
  std::atomic<int64_t> recent = 0;
};

// Thread-safe as a RowStore is. A scan holds no lock, and sees the rows as they were when it began.
// A writable table is scanned in the order of its ids as unsigned numbers. Errors are RecordFile's,
// and a call that failed may be repeated.
class FlatTable final : public RowStore {
 public:
  // `index` is the table's number in the file. `space` must outlive the table.
  FlatTable(TableSchema schema, size_t index, const TableRoot& root, TableSpace& space);

  // Loads as much of the runs as the budget allows.
  absl::Status KeepLevels();

  absl::Status Read(absl::Span<RowRef> rows) override;
  bool reads_wait() const override { return space_.file->reads_wait(); }
  absl::Status Scan(Visit visit) override;
  bool writable() const override { return !space_.read_only; }
  absl::Status Write(absl::Span<const RowRef> rows) override;
  absl::Status Erase(absl::Span<const int64_t> ids);

  // Appends what the index has only in memory or in the scratch file, and returns the root.
  absl::StatusOr<TableRoot> Save();

  // Merges the whole index into one part, and returns the number of ids. DataLoss if the table is
  // read-only and its index has several parts.
  absl::StatusOr<int64_t> Consolidate();

  // At most this much of the file is in use. An id may count once for each part of the index that
  // has it.
  int64_t LiveBytes() const;

 private:
  absl::Status Find(absl::Span<IndexEntry> wanted) const;
  absl::Status Index(absl::Span<const RowRef> rows, int64_t offset);
  absl::Status VisitRecords(std::vector<EntrySource> sources, RecordFile::Ids ids,
                            Visit visit) const;

  // The caller of the methods below holds the lock.
  int64_t CountInRuns() const;
  EntrySource FirstRecords(int64_t count) const;
  // The runs from `first_run` on and the hash map, oldest first.
  std::vector<EntrySource> Sources(size_t first_run, bool with_numbered) const;
  absl::Status CountRecent(int64_t added);
  absl::Status EmptyRecent();
  // Replaces those sources with one run in `file`.
  absl::Status MergeInto(const std::shared_ptr<RecordFile>& file, size_t first_run,
                         bool with_numbered);

  const RecordLayout layout_;
  TableSpace& space_;
  mutable std::shared_mutex mutex_;  // Guards the rest.
  int64_t start_;
  int64_t packed_;
  int64_t numbered_;
  std::vector<std::unique_ptr<IndexRun>> runs_;  // Oldest first.
  absl::flat_hash_map<uint64_t, int64_t> recent_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_FLAT_FLAT_TABLE_H_
