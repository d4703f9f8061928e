// Compiling a model, with the fallback's help where it needs that.

#ifndef LARDER_FLOW_MODEL_COMPILE_COMPILE_MODEL_H_
#define LARDER_FLOW_MODEL_COMPILE_COMPILE_MODEL_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/graph/onnx/onnx_model.h"
#include "flow/graph/target.h"
#include "flow/model/engine.h"
#include "flow/model/options.h"
#include "flow/program/plan.pb.h"
#include "flow/program/program.pb.h"

namespace larder {

struct Compiled {
  // With a plan, this is its first program, which lists the tables of all.
  program::Program program;
  // Only for a model that falls back.
  std::optional<fallback::Plan> plan;
};

// Fails as fallback::VerifyPlan does.
absl::StatusOr<Compiled> FromPlan(fallback::Plan plan);

// Fails as graph::Compile or CompileWithFallback does. InvalidArgument if the program would depend
// on how many rows a `keyed` table has.
absl::StatusOr<Compiled> CompileForAnySize(const Engine& engine, const graph::OnnxModel& model,
                                           const graph::Target& target, const LoadOptions& options,
                                           absl::Span<const std::string> keyed);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_COMPILE_COMPILE_MODEL_H_
