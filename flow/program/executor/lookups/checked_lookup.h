// Validates the ids and offsets of one lookup before its rows are fetched. The check runs on the
// host for every device, so a bad id gives the same error everywhere.

#ifndef LARDER_FLOW_PROGRAM_EXECUTOR_LOOKUPS_CHECKED_LOOKUP_H_
#define LARDER_FLOW_PROGRAM_EXECUTOR_LOOKUPS_CHECKED_LOOKUP_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "device/row_kernels.h"
#include "device/tensor.h"
#include "flow/program/executor/frame.h"
#include "flow/program/executor/lookups/row_source.h"
#include "flow/program/program.pb.h"

namespace larder::program {

// Checks a lookup's operands and converts them to the form that row kernels rely on. Operands that
// already have that form are used in place. Other operands are copied to memory that is reused in
// the next run.
class CheckedLookup {
 public:
  // The lookup and the table must outlive this object.
  CheckedLookup(const TableLookup& lookup, const Table& table, RowFormat format, IdRules rules)
      : lookup_(&lookup), table_(&table), format_(format), rules_(rules) {}

  const IdRules& rules() const { return rules_; }

  // OutOfRange for an id outside the table, unless IdRules::open is set. InvalidArgument for
  // offsets that decrease or overrun the ids. Error messages count input rows from `first_row`.
  absl::Status Check(const Frame& frame, int64_t first_row);

  // After a successful check, these give the request for the row source, and the pooling task,
  // whose rows and output are not yet set. The task's bag starts and weights are on the host.
  RowRequest request() const {
    return {static_cast<int>(lookup_->table()), ids_, skipped_, wraps_};
  }
  const PoolTask& task() const { return task_; }

  // After a successful check, builds the error for an id that the row source lacks. Returns OK if
  // this lookup does not contain the id.
  absl::Status BlameUnknown(const MissingId& refused_id, const Frame& frame) const;

  // Points `task`, which may have fewer bags, at the lookup's output as it is in `frame`.
  absl::Status SetOutput(const Frame& frame, PoolTask& task) const;

 private:
  absl::Status CheckOffsets(const Frame& frame);
  absl::Status CheckIds(const Frame& frame);
  absl::Status RefuseId(const Frame& frame, int64_t position) const;
  absl::Status ResolveWeights(const Frame& frame);
  absl::Span<int64_t> MutableIds();
  // Adds to the message the input row that `bag` belongs to, or the bag's position if the row is
  // not known.
  absl::Status Blame(const absl::Status& status, const Frame& frame, int64_t bag) const;

  const TableLookup* lookup_;
  const Table* table_;
  RowFormat format_;
  IdRules rules_;
  int64_t first_row_ = 0;
  absl::Span<const int64_t> ids_;
  std::optional<int64_t> skipped_;
  int64_t wraps_ = 0;
  PoolTask task_;
  std::vector<int64_t> id_copy_;
  std::vector<int64_t> offset_copy_;
  std::vector<float> weight_copy_;
};

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_EXECUTOR_LOOKUPS_CHECKED_LOOKUP_H_
