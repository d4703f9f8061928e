// Lets the caller of a run see the ids that the run looks up, and skip the work that those ids do
// not depend on. An IdTap owns nothing, and need only outlive the run.

#ifndef LARDER_FLOW_PROGRAM_EXECUTOR_ID_TAP_H_
#define LARDER_FLOW_PROGRAM_EXECUTOR_ID_TAP_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "flow/program/executor/lookups/row_source.h"

namespace larder::program {

struct IdTap {
  // Called on the running thread for each lookup stage, once its ids have been checked. An error
  // fails the run.
  absl::FunctionRef<absl::Status(absl::Span<const RowRequest>)> visit;
  // Whether the run ends before it fetches the last stage's rows. Its outputs then mean nothing.
  bool ends_run = true;
};

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_EXECUTOR_ID_TAP_H_
