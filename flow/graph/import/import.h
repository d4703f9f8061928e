// From an ONNX model to a graph of primitives.

#ifndef LARDER_FLOW_GRAPH_IMPORT_IMPORT_H_
#define LARDER_FLOW_GRAPH_IMPORT_IMPORT_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/graph/evaluator.h"
#include "flow/graph/import/mixed_graph.h"
#include "flow/graph/ir.h"
#include "flow/graph/onnx/onnx_model.h"

namespace larder::graph {

inline constexpr int64_t kOldestOpset = 7;
inline constexpr int64_t kNewestOpset = 29;

// The operators that have a lowering, in alphabetical order.
std::vector<std::string_view> NativeOperators();

// The graph has no dead nodes. Unimplemented, listing them all, for operators without a lowering,
// and naming the node for a use that its lowering does not cover. InvalidArgument for a bad model.
absl::StatusOr<Graph> Import(const OnnxModel& model, const WeightAccessor& read_weight);

// Leaves to another runtime each node of the main graph that Import would answer with
// Unimplemented. Unimplemented, listing them all, for operators that it lacks too.
absl::StatusOr<MixedGraph> ImportMixed(const OnnxModel& model, const WeightAccessor& read_weight,
                                       const TypeInference& infer);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_IMPORT_IMPORT_H_
