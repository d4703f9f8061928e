// A shard executes those lookups of a stage (see lookup_stage.h) whose tables are on the same
// device, called the table device. The rest of the program runs on the device of its Machine (see
// machine.h). If the two devices differ, the shard fetches and pools the rows on the table device,
// and copies the results back through host memory.

#ifndef LARDER_FLOW_PROGRAM_EXECUTOR_LOOKUPS_LOOKUP_SHARD_H_
#define LARDER_FLOW_PROGRAM_EXECUTOR_LOOKUPS_LOOKUP_SHARD_H_

#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/arena.h"
#include "device/pooler.h"
#include "flow/program/executor/lookups/row_source.h"
#include "flow/program/executor/machine.h"

namespace larder::program {

// The machine's device is current before and after every call, including the destructor. A shard
// serves one run at a time. The machine must outlive the shard.
class LookupShard {
 public:
  // `lookups` are the positions of this shard's lookups in the stage. They index the `requests` and
  // `rows` that the methods take.
  static absl::StatusOr<std::unique_ptr<LookupShard>> Create(const Machine& machine,
                                                             const TableDevice& table_device,
                                                             std::vector<int> lookups);
  ~LookupShard();

  absl::Span<const int> lookups() const { return lookups_; }

  // Whether the shard pools on its own table device. If not, the machine's device pools the rows,
  // because they are on that device already or are brought to the host.
  bool pools() const {
    return peer_.has_value() && table_device_.device->row_kernels->computes_on_rows();
  }

  void Prefetch(absl::Span<const RowRequest> requests);

  // Fetches the rows, and fills in this shard's entries of `rows`. `stream` is on the machine's
  // device.
  absl::Status Hold(absl::Span<const RowRequest> requests, Stream& stream,
                    absl::Span<RowList> rows);

  std::optional<MissingId> refused() const { return holder_->refused(); }

  // Starts pooling on the table device. `tasks` has a task for each of this shard's lookups, with
  // an output on the machine's device.
  absl::Status StartPooling(absl::Span<const PoolTask> tasks);

  // If the table device is not the machine's device, waits for the work queued there. The held rows
  // can then be pooled.
  absl::Status Await();

  // After Await, queues on `stream` the copy of the pooled results from the host to the tasks'
  // outputs.
  void Deliver(Stream& stream);

  // Releases the held rows. Call this after the machine's stream has been synchronised, whether or
  // not the run succeeded.
  void Release();

 private:
  // The state that is needed only if the table device is not the machine's device.
  struct PeerState {
    std::unique_ptr<Stream> stream;
    Pooler pooler;
    Arena pooled;
    Arena on_host;
    bool busy = false;
  };

  LookupShard(const Machine& machine, const TableDevice& table_device, std::vector<int> lookups);

  // Calls `work` with the table device current.
  template <typename Work>
  absl::Status OnTableDevice(const Work& work);
  absl::Span<const RowRequest> OwnRequests(absl::Span<const RowRequest> requests);
  absl::Status LayOutResults(absl::Span<const PoolTask> tasks);

  const Machine& machine_;
  const TableDevice table_device_;
  const std::vector<int> lookups_;
  std::unique_ptr<RowHolder> holder_;
  std::optional<PeerState> peer_;
  Arena received_;  // The pooled results, once copied to the machine's device.

  std::vector<RowRequest> requests_;
  std::vector<RowList> rows_;
  std::vector<PoolTask> tasks_;
  std::vector<PoolTask> deliveries_;
};

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_EXECUTOR_LOOKUPS_LOOKUP_SHARD_H_
