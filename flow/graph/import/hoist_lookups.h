// Moves table lookups out of a loop that ONNX Runtime will run. Larder then reads the rows before
// the loop, through the row cache, and ONNX Runtime does not need the whole table.

#ifndef LARDER_FLOW_GRAPH_IMPORT_HOIST_LOOKUPS_H_
#define LARDER_FLOW_GRAPH_IMPORT_HOIST_LOOKUPS_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "flow/graph/onnx/onnx_model.h"

namespace larder::graph {

// Whether the node is a Gather of whole rows from its first input, assuming that the input is a
// matrix.
bool GathersRows(const OnnxNode& node);

// A lookup that was moved out of the loop. The caller must provide two new values that the loop
// reads: `rows`, the table's row for each of `ids` in order, and `positions`, the numbers 0, 1,
// 2... in the shape of `ids`.
struct HoistedLookup {
  ValueId table = kAbsent;
  ValueId ids = kAbsent;
  ValueId rows = kAbsent;
  ValueId positions = kAbsent;
};

struct Hoisted {
  OnnxNode node;
  std::vector<HoistedLookup> lookups;
  // The tables that the node still gathers from, and therefore needs whole.
  std::vector<ValueId> whole_tables;
};

struct HoistContext {
  absl::FunctionRef<bool(ValueId)> is_table;
  // Whether a value is an integer tensor that is computed before the node runs.
  absl::FunctionRef<bool(ValueId)> is_outer_ids;
  absl::FunctionRef<ValueId()> new_value;
};

// Finds each Gather in the node's subgraphs whose ids are only selected and rearranged from ids
// outside the node, and rewrites it to select among those ids' rows. A Gather inside an If is left
// alone, since the condition may be what protects it from bad ids.
Hoisted HoistLookups(const OnnxNode& node, const HoistContext& context);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_IMPORT_HOIST_LOOKUPS_H_
