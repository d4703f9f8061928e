// The lookups of one stage whose tables one device keeps.

#ifndef LARDER_FLOW_PROGRAM_EXECUTOR_LOOKUPS_STAGE_SHARE_H_
#define LARDER_FLOW_PROGRAM_EXECUTOR_LOOKUPS_STAGE_SHARE_H_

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

// The machine's device is current before and after every call, the destructor's included. Serves
// one run at a time. The machine outlives it.
class StageShare {
 public:
  // `lookups` are positions in the stage, and so in the lists that the methods take.
  static absl::StatusOr<std::unique_ptr<StageShare>> Create(const Machine& machine,
                                                            const Keeper& keeper,
                                                            std::vector<int> lookups);
  ~StageShare();

  absl::Span<const int> lookups() const { return lookups_; }

  // If false, the machine's device pools the rows: they are its own, or are brought to the host.
  bool pools() const {
    return away_.has_value() && keeper_.device->row_kernels->computes_on_rows();
  }

  void Prefetch(absl::Span<const RowRequest> requests);

  // Fills in its part of `rows`. `stream` is on the machine's device.
  absl::Status Hold(absl::Span<const RowRequest> requests, Stream& stream,
                    absl::Span<RowList> rows);

  std::optional<RefusedId> refused() const { return holder_->refused(); }

  // Starts pooling its lookups, a task for each, whose outputs lie on the machine's device.
  absl::Status StartPooling(absl::Span<const PoolTask> tasks);

  // Waits for the work on another device, after which held rows can be pooled.
  absl::Status Await();

  // After Await, queues the pooled results' way from the host to the tasks' outputs.
  void Deliver(Stream& stream);

  // Follows the synchronisation of the machine's stream, whether or not the run succeeded.
  void Release();

 private:
  // What work on another device than the machine's needs.
  struct Away {
    std::unique_ptr<Stream> stream;
    Pooler pooler;
    Arena pooled;
    Arena on_host;
    bool busy = false;
  };

  StageShare(const Machine& machine, const Keeper& keeper, std::vector<int> lookups);

  // Calls `work` with the keeper's device current.
  template <typename Work>
  absl::Status Visit(const Work& work);
  absl::Span<const RowRequest> OwnRequests(absl::Span<const RowRequest> requests);
  absl::Status LayOutResults(absl::Span<const PoolTask> tasks);

  const Machine& machine_;
  const Keeper keeper_;
  const std::vector<int> lookups_;
  std::unique_ptr<RowHolder> holder_;
  std::optional<Away> away_;
  Arena landed_;  // On the machine's device.

  std::vector<RowRequest> requests_;
  std::vector<RowList> rows_;
  std::vector<PoolTask> tasks_;
  std::vector<PoolTask> deliveries_;
};

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_EXECUTOR_LOOKUPS_STAGE_SHARE_H_
