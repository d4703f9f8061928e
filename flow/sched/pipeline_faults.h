// The seam for tests that lose messages on the way.

#ifndef LARDER_FLOW_SCHED_PIPELINE_FAULTS_H_
#define LARDER_FLOW_SCHED_PIPELINE_FAULTS_H_

#include <functional>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "flow/sched/message.h"
#include "flow/sched/pipeline_spec.h"

namespace larder::sched {

class Loaders;
class Pipeline;

// True discards this one.
using LosesMessage = std::function<bool(std::string_view queue, const Message& message)>;

// Pipeline::Create is this, with a null `loses`.
absl::StatusOr<std::unique_ptr<Pipeline>> CreatePipelineWithFaults(PipelineSpec spec,
                                                                   Loaders& loaders,
                                                                   const LosesMessage& loses);

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_PIPELINE_FAULTS_H_
