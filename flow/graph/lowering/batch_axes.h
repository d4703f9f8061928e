// The lengths that add up when requests are merged into one batch.

#ifndef LARDER_FLOW_GRAPH_LOWERING_BATCH_AXES_H_
#define LARDER_FLOW_GRAPH_LOWERING_BATCH_AXES_H_

#include <map>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/graph/ir.h"
#include "flow/signature.h"

namespace larder::graph {

struct BatchAxes {
  // FailedPrecondition, saying why, unless every input's first axis counts the rows or a bag's
  // values, no other axis does, and no requirement holds for just some of those lengths.
  // Also simplifies the graph's formulas for one row or more; offsets with an end become `rows + 1`
  // long.
  static absl::StatusOr<BatchAxes> Find(absl::Span<const BagSpec> bags, Graph& graph);

  Dim rows;
  // The symbols of the rows and of each bag's values.
  std::set<std::string> symbols;
  // For each input of offsets, the number of values that they index.
  std::map<NodeId, Dim> offsets;
};

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_LOWERING_BATCH_AXES_H_
