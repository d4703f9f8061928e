// A run is an immutable map from ids to the offsets of their records, stored in a RecordFile as a
// B+ tree. Ids are ordered as unsigned numbers.
//
// Level 0 has an entry for each record. Each 31 entries of a level are stored as one node, and the
// next level has an entry with that node's first id and offset. The top level has a single entry,
// the root. A run keeps one whole level in memory, so a lookup reads one node for each level below.

#ifndef LARDER_PS_STORE_FLAT_INDEX_RUN_H_
#define LARDER_PS_STORE_FLAT_INDEX_RUN_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ps/store/flat/record_file.h"

namespace larder::ps {

inline constexpr int64_t kNoOffset = -1;
// The offset of an erased id. Such an entry hides the id's entries in older runs.
inline constexpr int64_t kErased = -2;

struct IndexEntry {
  uint64_t id = 0;
  int64_t offset = kNoOffset;
};

// Replaces `block` with the next entries of an ascending sequence, or empties it at the end.
using EntrySource = std::function<absl::Status(std::vector<IndexEntry>& block)>;
using EntryVisit = absl::FunctionRef<absl::Status(absl::Span<const IndexEntry>)>;

// `entries` must ascend.
EntrySource SourceOfEntries(std::vector<IndexEntry> entries);

// Visits the ids of all sources in ascending order. Where several sources have an id, the last of
// those sources wins.
absl::Status MergeEntries(std::vector<EntrySource> sources, EntryVisit visit);

// All that is needed to find a run in its file.
struct RunRoot {
  IndexEntry entry;
  int64_t count = 0;  // Of the run's ids; at least 1.
};

// The memory that several runs may use together for their levels.
struct LevelBudget {
  explicit LevelBudget(int64_t bytes) : total(bytes), left(bytes) {}

  const int64_t total;
  std::atomic<int64_t> left;
};

// Thread-safe, except that KeepLevel must not run beside Find. Errors are RecordFile's.
class IndexRun {
 public:
  // Appends the merged `sources` to `file`. If no entry is left, the root's count is 0, and there
  // is no run.
  static absl::StatusOr<RunRoot> Write(RecordFile& file, std::vector<EntrySource> sources,
                                       bool keep_erased);

  // At first, only the root is in memory.
  IndexRun(std::shared_ptr<const RecordFile> file, RunRoot root,
           std::shared_ptr<LevelBudget> budget);
  ~IndexRun();

  const RecordFile& file() const { return *file_; }
  const RunRoot& root() const { return root_; }

  // Loads the lowest level that the budget has room for, unless the run has loaded a level.
  absl::Status KeepLevel();

  // Sets the offset of each of `wanted` whose id the run has.
  absl::Status Find(absl::Span<IndexEntry* const> wanted) const;

  // The entries of a level. The source may outlive the run.
  EntrySource Entries(size_t level = 0) const;

 private:
  const std::shared_ptr<const RecordFile> file_;
  const RunRoot root_;
  const std::shared_ptr<LevelBudget> budget_;
  int64_t bytes_taken_ = 0;
  size_t kept_level_;
  std::vector<IndexEntry> kept_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_FLAT_INDEX_RUN_H_
