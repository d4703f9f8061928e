// The passes that the rest of the compiler calls. Each turns a graph into an equivalent graph. No
// pass changes a result by more than rounding, and no pass reads a weight's value.

#ifndef LARDER_FLOW_GRAPH_PASSES_PASSES_H_
#define LARDER_FLOW_GRAPH_PASSES_PASSES_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/graph/ir.h"
#include "flow/graph/target.h"

namespace larder::graph {

// Drops the nodes that no output depends on, except the inputs.
Graph RemoveDeadNodes(Graph graph);

// The remaining passes take a graph without dead nodes, and return a graph without dead nodes.

// Drops the nominal casts (see KernelOp) between operations, so that a float16 or bfloat16 model is
// rounded only by its own casts and at its outputs. This is a rule of Larder's arithmetic, so it
// runs even if the graph is not optimised.
absl::StatusOr<Graph> KeepFloat32(Graph graph);

// Turns a gather from a row-wise function of weights into that function of looked-up rows. The
// function may be empty, and the weights may have any type and rank. This decides what is a table,
// so it runs even if the graph is not optimised. Training leaves it out, and so treats those
// weights as dense. No lookup moves to a weight that `dense` names.
absl::StatusOr<Graph> MoveLookupsUp(Graph graph, absl::Span<const std::string> dense);

// Marks as live (see WeightOp) each table that is otherwise read only by products with values that
// vary, if the target's kernels can read the table in place. This decides where the products get
// their rows from, so it runs even if the graph is not optimised, and before the passes below.
absl::StatusOr<Graph> MarkLiveTables(Graph graph, const Target& target);

// Runs all the passes that only add speed: those of algebra/ and of fusion/.
absl::StatusOr<Graph> Optimize(Graph graph, const Target& target);

// Gives `precision` to the dense layers that Optimize has made, unless they are small or sensitive.
// This is the one pass that changes results by more than float32's rounding.
Graph LowerPrecision(Graph graph, Precision precision);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_PASSES_PASSES_H_
