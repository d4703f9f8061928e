// Joins the native and foreign nodes of a mixed graph (see import/mixed_graph.h) into a single
// graph, for the analyses that trace values through the whole model, such as the proof of
// independent rows.

#ifndef LARDER_FLOW_GRAPH_PLAN_WHOLE_GRAPH_H_
#define LARDER_FLOW_GRAPH_PLAN_WHOLE_GRAPH_H_

#include "flow/graph/import/mixed_graph.h"
#include "flow/graph/ir.h"
#include "flow/graph/onnx/onnx_model.h"

namespace larder::graph {

// The returned graph has the model's inputs and outputs, a ForeignOp for each result of a foreign
// node, and no dead nodes. A result whose shape is not known has rank 0. The graph cannot be
// lowered.
Graph WholeGraphOf(const MixedGraph& mixed, const OnnxModel& model);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_PLAN_WHOLE_GRAPH_H_
