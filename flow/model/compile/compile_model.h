// Compiles an ONNX model for scoring, without the compile cache. The result is one program or, if
// some nodes need the fallback, a plan of programs and ONNX Runtime subgraphs.

#ifndef LARDER_FLOW_MODEL_COMPILE_COMPILE_MODEL_H_
#define LARDER_FLOW_MODEL_COMPILE_COMPILE_MODEL_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/graph/compile.h"
#include "flow/graph/onnx/onnx_model.h"
#include "flow/graph/target.h"
#include "flow/model/engine.h"
#include "flow/model/options.h"
#include "flow/program/plan.pb.h"
#include "flow/program/program.pb.h"

namespace larder {

struct Compiled {
  // With a plan, this is the plan's first program, which lists the tables of all its programs.
  program::Program program;
  // Set only for a model that needs the fallback.
  std::optional<fallback::Plan> plan;
};

// Verifies the plan and extracts its first program. Fails as fallback::VerifyPlan does.
absl::StatusOr<Compiled> FromPlan(fallback::Plan plan);

// Compiles a program that stays valid as the `keyed` tables grow or shrink. InvalidArgument if the
// program would depend on such a table's row count. Also fails as graph::Compile and
// CompileWithFallback do.
absl::StatusOr<Compiled> CompileForAnySize(const Engine& engine, const graph::OnnxModel& model,
                                           const graph::Target& target, const LoadOptions& options,
                                           absl::Span<const std::string> keyed,
                                           const graph::Variation& variation = {});

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_COMPILE_COMPILE_MODEL_H_
