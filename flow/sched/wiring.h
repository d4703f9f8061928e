// Connects a pipeline's queues to the inputs and outputs of its loaded models. Each end of a queue,
// called a port, lists tensors by name. This file finds those names in the models' signatures,
// checks that the two ends of each queue agree, and derives the pipeline's own signature.

#ifndef LARDER_FLOW_SCHED_WIRING_H_
#define LARDER_FLOW_SCHED_WIRING_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/sched/pipeline_spec.h"
#include "flow/signature.h"

namespace larder::sched {

// A Port whose tensor names have been replaced by positions in a signature.
struct ResolvedPort {
  std::string queue;
  std::vector<int> positions;
};

struct Wiring {
  struct StagePorts {
    std::vector<ResolvedPort> inputs;
    std::vector<ResolvedPort> outputs;
  };

  Signature signature;  // The pipeline's own.
  std::vector<ResolvedPort> request;
  std::vector<StagePorts> stages;
  std::vector<ResolvedPort> response;
};

// `spec` must pass CheckSpec, and `signatures` has one entry for each stage. InvalidArgument for an
// unknown tensor, for a model's input that is fed twice or not at all, and for a queue whose ends
// differ in the number of tensors, a type, a rank or a fixed size.
absl::StatusOr<Wiring> Wire(const PipelineSpec& spec, absl::Span<const Signature> signatures);

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_WIRING_H_
