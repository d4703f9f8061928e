// Validates a PipelineSpec's settings and the shape of its graph, before any model is loaded.

#ifndef LARDER_FLOW_SCHED_CHECK_SPEC_H_
#define LARDER_FLOW_SCHED_CHECK_SPEC_H_

#include <chrono>

#include "absl/status/status.h"
#include "flow/sched/pipeline_spec.h"

namespace larder::sched {

// The upper limit on every duration in a spec.
inline constexpr std::chrono::microseconds kLongestWait = std::chrono::hours(24);

// If the spec has one stage and no ports, connects the stage to the request and the response.
void AddImpliedPorts(PipelineSpec& spec);

// InvalidArgument unless the names are valid and distinct, the settings are within their limits,
// each queue has one writer and one reader, each stage lies on a path from the request to the
// response, and there is no cycle.
absl::Status CheckSpec(const PipelineSpec& spec);

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_CHECK_SPEC_H_
