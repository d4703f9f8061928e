// Running one Lookups instruction.

#ifndef LARDER_FLOW_PROGRAM_LOOKUP_STAGE_H_
#define LARDER_FLOW_PROGRAM_LOOKUP_STAGE_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/thread_pool.h"
#include "device/device.h"
#include "flow/program/arena.h"
#include "flow/program/checked_lookup.h"
#include "flow/program/frame.h"
#include "flow/program/program.pb.h"
#include "flow/program/row_source.h"

namespace larder::program {

// Serves one run at a time, keeping its memory for the next. What it refers to outlives it.
class LookupStage {
 public:
  LookupStage(const Program& program, const Lookups& lookups, const Device& device,
              std::unique_ptr<RowHolder> holder);

  // Fails as CheckedLookup does, with the error of the first bad lookup.
  absl::Status Check(const Frame& frame, int64_t first_row, ThreadPool& pool);

  // These two follow a successful check.
  absl::Span<const RowRequest> requests() const { return requests_; }
  absl::Status Launch(Stream& stream);

  // Follows the stream's synchronisation.
  void Release() { holder_->Release(); }

 private:
  absl::Status UploadOperands(Stream& stream);

  const Lookups* lookups_;
  const Device* device_;
  std::unique_ptr<RowHolder> holder_;
  Arena uploads_;
  // An entry for each lookup.
  std::vector<CheckedLookup> checked_;
  std::vector<absl::Status> statuses_;
  std::vector<RowRequest> requests_;
  std::vector<RowList> rows_;
  std::vector<PoolTask> tasks_;
};

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_LOOKUP_STAGE_H_
