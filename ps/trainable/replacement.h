// Describes what a trainable table is to become, and copies those rows into new files. A
// Replacement is a plain value, and the functions are thread-safe.

#ifndef LARDER_PS_TRAINABLE_REPLACEMENT_H_
#define LARDER_PS_TRAINABLE_REPLACEMENT_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ps/store/row_store.h"
#include "ps/trainable/description.h"
#include "ps/trainable/saved_table.h"

namespace larder::ps {

struct Replacement {
  // The written records of one shard of the source, which need not be divided as the table is.
  struct Part {
    Shard shard;
    // Null while the records are in a checkpoint that has not been opened.
    std::function<absl::Status(RowStore::Visit)> scan;
    CheckpointRef checkpoint;
  };

  void AddPart(const Shard& shard, std::shared_ptr<RowStore> records);

  TableDescription description;
  std::vector<Part> parts;
  // If false, only the records' rows are used, and they get the initial optimizer state.
  bool keeps_state = true;
};

std::string PathOf(const CheckpointRef& checkpoint);

// Adds the table's name to an error.
absl::Status BlameTable(const TableDescription& table, const absl::Status& status);

// Has the saved shards in which `shard` may have rows, and points into `bytes`. A checkpoint is
// looked for in `folder`, and then where it was made. NotFound if it is in neither place.
absl::StatusOr<Replacement> ReplacementFromSaved(std::string_view bytes, const Shard& shard,
                                                 const std::string& folder);

// DataLoss unless `stored`, which may be null, has the layout of `table`.
absl::Status CheckHolds(const CheckpointRef& checkpoint, const TableSchema* stored,
                        const TableDescription& table);

// Gives a `scan` to each part that is in a checkpoint.
absl::Status OpenCheckpoints(absl::Span<Replacement> replacements);

// Writes the records that belong to the description's shard. Cancelled once `interrupted`, which
// may be null, returns true.
absl::Status CopyRecords(const Replacement& replacement, const std::function<bool()>& interrupted,
                         RowStore& store);

}  // namespace larder::ps

#endif  // LARDER_PS_TRAINABLE_REPLACEMENT_H_
