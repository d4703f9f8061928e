// Guesses which axis of each input is the batch axis, the axis that counts the input rows. ONNX
// files do not say, so the guess is made from the shapes.

#ifndef LARDER_FLOW_GRAPH_LOWERING_ROW_AXES_H_
#define LARDER_FLOW_GRAPH_LOWERING_ROW_AXES_H_

#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "flow/graph/ir.h"
#include "flow/signature.h"

namespace larder::graph {

// TensorSpec::row_axis for each of the graph's inputs.
using RowAxes = std::vector<std::optional<int>>;

// Interpretations of the shapes, on the assumption that the outputs' first axes count the rows.
// None of them has been proved.
struct RowAxesGuesses {
  // The interpretations on which to try the proof of independent rows, the most likely first. There
  // may be several, because a fixed batch size can recur on other axes by chance.
  std::vector<RowAxes> candidates;
  // The interpretation to use if no candidate is proved. If the outputs do not lead back to an axis
  // of an input, that input's first axis is used, unless another axis has "batch" in its name
  // or counts the sequences of a recurrent layer.
  RowAxes unproved;
};

RowAxesGuesses FindRowAxes(const Graph& graph, absl::Span<const BagSpec> bags);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_LOWERING_ROW_AXES_H_
