// WritableTables is the interface to a set of writable tables that are flushed and checkpointed
// together. It shares ownership of the tables with its callers, and its errors are the backend's.

#ifndef LARDER_PS_STORE_WRITABLE_TABLES_H_
#define LARDER_PS_STORE_WRITABLE_TABLES_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ps/store/row_store.h"

namespace larder::ps {

// Beside the records, the set stores one string for the caller, called the state. The tables may be
// read and written from any thread. The methods of this class other than Erase must be called one
// at a time, and while no table is being written.
class WritableTables {
 public:
  virtual ~WritableTables() = default;

  virtual const std::vector<std::shared_ptr<RowStore>>& tables() const = 0;

  // Removes the records that were written for these ids of a keyed table, and frees their space in
  // time. A table that lies over a base then has the base's rows again. The rules for threads and
  // failures are those of RowStore::Write. Unimplemented unless the tables are an embedded store's.
  virtual absl::Status Erase(size_t /*table*/, absl::Span<const int64_t> /*ids*/) {
    return absl::UnimplementedError("this store cannot erase rows");
  }

  // Makes `state` and all writes so far durable. Later writes may also survive a crash.
  virtual absl::Status Flush(std::string_view state) = 0;

  // The state of the last flush, checkpoint or restore. Empty at first.
  virtual absl::StatusOr<std::string> ReadState() = 0;

  // If not, Checkpoint and Restore are Unimplemented.
  virtual bool supports_checkpoints() const { return false; }
  virtual bool has_checkpoint() const { return false; }

  // Flushes, and replaces the checkpoint with all tables and `state`, wholly or not at all.
  virtual absl::Status Checkpoint(std::string_view /*state*/) { return NoCheckpoints(); }

  // Restores the tables and the state from the checkpoint. NotFound if there is no checkpoint.
  // After any other failure, all other calls fail until Restore is repeated and succeeds.
  virtual absl::Status Restore() { return NoCheckpoints(); }

 private:
  static absl::Status NoCheckpoints() {
    return absl::UnimplementedError("this store keeps no checkpoints");
  }
};

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_WRITABLE_TABLES_H_
