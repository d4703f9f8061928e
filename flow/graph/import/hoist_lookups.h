// Moving a table's Gather out of a loop that another runtime will run.

#ifndef LARDER_FLOW_GRAPH_IMPORT_HOIST_LOOKUPS_H_
#define LARDER_FLOW_GRAPH_IMPORT_HOIST_LOOKUPS_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "flow/graph/onnx/onnx_model.h"

namespace larder::graph {

// Whether the node takes whole rows of its first input, given that this is a matrix.
bool GathersRows(const OnnxNode& node);

// The loop now reads `rows`, which is to hold the table's row for each of `ids` in turn, and
// `positions`, which is to count from 0 in the shape of `ids`.
struct HoistedLookup {
  ValueId table = kAbsent;
  ValueId ids = kAbsent;
  ValueId rows = kAbsent;
  ValueId positions = kAbsent;
};

struct Hoisted {
  OnnxNode node;
  std::vector<HoistedLookup> lookups;
  // Those that the node still gathers from.
  std::vector<ValueId> whole_tables;
};

struct HoistContext {
  absl::FunctionRef<bool(ValueId)> is_table;
  // Whether a value is integers that exist before the node runs.
  absl::FunctionRef<bool(ValueId)> is_outer_ids;
  absl::FunctionRef<ValueId()> new_value;
};

// Rewrites each Gather whose ids are only picked and rearranged from outer ones, so that it picks
// among their rows instead. One in a branch stays, since the condition may be what keeps bad ids
// from it.
Hoisted HoistLookups(const OnnxNode& node, const HoistContext& context);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_IMPORT_HOIST_LOOKUPS_H_
