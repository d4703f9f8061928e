// Compiles a model's training programs through the compile cache.

#ifndef LARDER_FLOW_MODEL_TRAIN_CACHED_TRAINING_H_
#define LARDER_FLOW_MODEL_TRAIN_CACHED_TRAINING_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "flow/graph/gradient/compile_training.h"
#include "flow/model/engine.h"

namespace larder::train {

// Returns a digest of the source of the gradient compiler, for the compile key. The
// `gradient_digest` rule generates the definition.
std::string_view GradientBuild();

// Fails as graph::CompileTraining does. Records the compile cache's outcome in `report`.
absl::StatusOr<graph::TrainingPrograms> CachedCompileTraining(
    const Engine& engine, const graph::OnnxModel& model, absl::Span<const Task> tasks,
    const graph::WeightNames& trainable, const LoadOptions& options, LoadReport& report);

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_CACHED_TRAINING_H_
