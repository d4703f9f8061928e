// Works out which of a graph's symbolic sizes grow when requests are merged into one batch. These
// sizes are the number of input rows, and the length of each input that holds the ids or weights of
// bags. The proof of independent rows starts from this analysis.

#ifndef LARDER_FLOW_GRAPH_LOWERING_BATCH_AXES_H_
#define LARDER_FLOW_GRAPH_LOWERING_BATCH_AXES_H_

#include <map>
#include <set>
#include <string>
#include <tuple>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/graph/ir.h"
#include "flow/graph/lowering/row_axes.h"
#include "flow/signature.h"

namespace larder::graph {

struct BatchAxes {
  // FailedPrecondition, with the reason, if an axis other than the `row_axes` grows with the batch,
  // or if a requirement holds for only some numbers of rows. Also rewrites the graph's formulas on
  // the assumption that every input has `rows` rows, and that `rows` is at least 1. Offsets that
  // include the last bag's end get the length `rows + 1`.
  static absl::StatusOr<BatchAxes> Find(absl::Span<const BagSpec> bags, const RowAxes& row_axes,
                                        Graph& graph);

  bool has_fixed_rows() const { return rows.constant().has_value(); }

  // The number of input rows: a symbol, or the fixed batch size that the model was exported for.
  Dim rows;
  // The symbols that grow with the batch: the number of rows, and the length of each bag input's
  // values.
  std::set<std::string> symbols;
  // The row axis of each input that has one.
  std::map<NodeId, int> inputs;
  // For each input of offsets or lengths, and each of its lines, the number of values in the bags.
  // The flag says whether the input holds lengths.
  std::map<std::tuple<NodeId, bool, int>, Dim> offsets;
  // As in Signature.
  bool squeezes_one_row = false;
};

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_LOWERING_BATCH_AXES_H_
