// The lengths that add up when requests are merged into one batch.

#ifndef LARDER_FLOW_GRAPH_LOWERING_BATCH_AXES_H_
#define LARDER_FLOW_GRAPH_LOWERING_BATCH_AXES_H_

#include <map>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/graph/ir.h"
#include "flow/graph/lowering/row_axes.h"
#include "flow/signature.h"

namespace larder::graph {

struct BatchAxes {
  // FailedPrecondition, saying why, unless only the `row_axes` grow with the batch, and no
  // requirement holds for just some numbers of rows. Also rewrites the graph's formulas for inputs
  // that all have `rows` rows, one or more; offsets with an end become `rows + 1` long.
  static absl::StatusOr<BatchAxes> Find(absl::Span<const BagSpec> bags, const RowAxes& row_axes,
                                        Graph& graph);

  bool has_fixed_rows() const { return rows.constant().has_value(); }

  // A symbol, or the one batch size that the model was exported for.
  Dim rows;
  // The symbols of the rows and of each bag's values.
  std::set<std::string> symbols;
  // The row axis of each input that has one.
  std::map<NodeId, int> inputs;
  // For each input of offsets, the number of values that they index.
  std::map<NodeId, Dim> offsets;
  // As in Signature.
  bool squeezes_one_row = false;
};

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_LOWERING_BATCH_AXES_H_
