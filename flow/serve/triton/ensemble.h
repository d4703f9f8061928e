// Turns a Triton ensemble into a pipeline, with a stage for each step.

#ifndef LARDER_FLOW_SERVE_TRITON_ENSEMBLE_H_
#define LARDER_FLOW_SERVE_TRITON_ENSEMBLE_H_

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/sched/pipeline_spec.h"
#include "flow/serve/triton/config.h"
#include "flow/serve/triton/tensor_mapping.h"

namespace larder::serve {

// The ONNX model of one step.
struct EnsembleMember {
  // From TritonConfig::StageFor, with the member's own config.
  sched::StageSpec stage;
  TensorMapping tensors;
};

struct EnsemblePipeline {
  // Its inputs and outputs have the ensemble's names.
  sched::PipelineSpec spec;
  // For TensorMapping::Create: the shapes of the ensemble's tensors that its members reshape.
  NamedShapes model_shapes;
};

// `members` has an entry for each of the config's steps. InvalidArgument, naming the config and the
// tensor, if a tensor has no source or several, or has shapes in two steps that no reshape can
// join. Pipeline::Create checks the rest of the graph. Thread-safe.
absl::StatusOr<EnsemblePipeline> PipelineOfEnsemble(const TritonConfig& config,
                                                    absl::Span<const EnsembleMember> members);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_TRITON_ENSEMBLE_H_
