// Tables that are flushed and checkpointed together.

#ifndef LARDER_PS_STORE_WRITABLE_TABLES_H_
#define LARDER_PS_STORE_WRITABLE_TABLES_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ps/store/row_store.h"

namespace larder::ps {

// Beside the records lies one string of the caller's, the state. The tables may be read and written
// from any thread, but the calls here are made one at a time, while nothing is being written.
class WritableTables {
 public:
  virtual ~WritableTables() = default;

  virtual const std::vector<std::shared_ptr<RowStore>>& tables() const = 0;

  // Makes the writes so far and `state` outlast the process. Later writes may do so too.
  virtual absl::Status Flush(std::string_view state) = 0;

  // That of the last flush, checkpoint or restore. Empty at first.
  virtual absl::StatusOr<std::string> ReadState() = 0;

  // If not, Checkpoint and Restore are Unimplemented.
  virtual bool supports_checkpoints() const { return false; }
  virtual bool has_checkpoint() const { return false; }

  // Flushes, and replaces the checkpoint with all tables and `state`, wholly or not at all.
  virtual absl::Status Checkpoint(std::string_view /*state*/) { return NoCheckpoints(); }

  // Takes the tables and the state back to the checkpoint. NotFound if there is none. After another
  // failure every other call fails, until this one is repeated with success.
  virtual absl::Status Restore() { return NoCheckpoints(); }

 private:
  static absl::Status NoCheckpoints() {
    return absl::UnimplementedError("this store keeps no checkpoints");
  }
};

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_WRITABLE_TABLES_H_
