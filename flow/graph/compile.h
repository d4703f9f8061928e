// The compiler: from an ONNX model to a program.

#ifndef LARDER_FLOW_GRAPH_COMPILE_H_
#define LARDER_FLOW_GRAPH_COMPILE_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flow/graph/import/mixed_graph.h"
#include "flow/graph/onnx/onnx_model.h"
#include "flow/graph/target.h"
#include "flow/program/plan.pb.h"
#include "flow/program/program.pb.h"

namespace larder::graph {

// Deterministic. The program depends only on the model's structure, the target, `optimize`,
// the compiler's source and the weights that its guards name. Fails as Import does. Thread-safe.
absl::StatusOr<program::Program> Compile(const OnnxModel& model, const Target& target,
                                         bool optimize);

// Likewise for a model that Compile answers with Unimplemented. Fails as ImportMixed does.
absl::StatusOr<fallback::Plan> CompileWithFallback(const OnnxModel& model, const Target& target,
                                                   bool optimize, const TypeInference& infer);

// FailedPrecondition, naming the weight, unless `model` has the values that steered the compilation
// of `program`.
absl::Status CheckGuards(const program::Program& program, const OnnxModel& model);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_COMPILE_H_
