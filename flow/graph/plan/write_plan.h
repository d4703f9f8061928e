// Turns a mixed graph (see import/mixed_graph.h) into a plan (see plan.proto). It splits the graph
// into pieces, compiles the native pieces to programs, and writes the foreign pieces as ONNX
// models.

#ifndef LARDER_FLOW_GRAPH_PLAN_WRITE_PLAN_H_
#define LARDER_FLOW_GRAPH_PLAN_WRITE_PLAN_H_

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "flow/graph/import/mixed_graph.h"
#include "flow/program/plan.pb.h"
#include "flow/program/program.pb.h"

namespace larder::graph {

// Calls `compile` for each native piece, and returns its first error. See MoveLookupsUp for
// `dense`.
absl::StatusOr<fallback::Plan> WritePlan(
    const MixedGraph& mixed, const OnnxModel& model, absl::Span<const std::string> dense,
    absl::FunctionRef<absl::StatusOr<program::Program>(Graph)> compile);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_PLAN_WRITE_PLAN_H_
