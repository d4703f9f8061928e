// The compiler's first step, which translates an ONNX model into a graph of primitive operations
// (see ir.h).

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

// The returned graph has no dead nodes. Unimplemented if some operators have no lowering (the
// message lists them all), or if a node uses its operator in an unsupported way (the message names
// the node). InvalidArgument for an invalid model.
absl::StatusOr<Graph> Import(const OnnxModel& model, const WeightAccessor& read_weight);

// Like Import, but leaves to ONNX Runtime each node of the main graph for which Import would return
// Unimplemented. Unimplemented, listing the operators, if ONNX Runtime lacks some of them too.
absl::StatusOr<MixedGraph> ImportMixed(const OnnxModel& model, const WeightAccessor& read_weight,
                                       const TypeInference& infer);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_IMPORT_IMPORT_H_
