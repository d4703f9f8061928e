// Helps passes with the views that divide a layer's columns into heads. Exporters merge the heads
// with the batch and part them again, and each merge that strides cannot express costs a copy.

#ifndef LARDER_FLOW_GRAPH_PASSES_HEAD_VIEWS_H_
#define LARDER_FLOW_GRAPH_PASSES_HEAD_VIEWS_H_

#include <vector>

#include "absl/types/span.h"
#include "flow/graph/builder.h"
#include "flow/graph/passes/rewriter.h"

namespace larder::graph {

// Whether a stack of products has so few rows that it is quicker row by row than in blocks of rows.
bool HasFewRows(const Graph& graph, const Node& product);

// As Reshape. If the shape only splits axes, that is done before the transposes and broadcasts that
// lead to `x`, where it may cancel a merge.
Value SplitAxes(Value x, const Dims& shape);

// Applies the view `view`, which is a node of any graph, to `x`.
Value ApplyView(const Node& view, Value x);

// The operands are stacks of matrices with equal leading sizes. Splits the leading axes of all of
// them, wherever that undoes a merge in the views of one.
void SeparateHeads(absl::Span<Value> stacks);

// The leading sizes of the stack of matrices `stack`, followed by `rows` and `columns`.
Dims StackOf(const Dims& stack, const Dim& rows, const Dim& columns);

// A value from which factors that are the same for all elements have been taken out.
struct Unscaled {
  struct Scale {
    MapOp op;      // kMul or kDiv.
    Value scalar;  // Of rank 0.
  };

  Value value;
  std::vector<Scale> scales;
};

// Takes the factors out of a node of the old graph, where nothing else needs the scaled value.
// `uses` is CountUses of the old graph.
Unscaled WithoutScales(const Rewriter& rewriter, absl::Span<const int> uses, NodeId old);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_PASSES_HEAD_VIEWS_H_
