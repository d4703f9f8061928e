// Checks that a plan is well formed before it runs, since the plan may come from the compile cache.

#ifndef LARDER_FLOW_FALLBACK_VERIFY_PLAN_H_
#define LARDER_FLOW_FALLBACK_VERIFY_PLAN_H_

#include <vector>

#include "absl/status/statusor.h"
#include "flow/program/plan.pb.h"
#include "flow/program/program.pb.h"

namespace larder::fallback {

// Returns the plan's programs, in order; there is at least one. InvalidArgument unless every
// program is valid, all programs list the same tables, and every slot is filled before it is read.
absl::StatusOr<std::vector<program::Program>> VerifyPlan(const Plan& plan);

}  // namespace larder::fallback

#endif  // LARDER_FLOW_FALLBACK_VERIFY_PLAN_H_
