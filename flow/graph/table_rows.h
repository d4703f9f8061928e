// Recognises a tensor that consists of looked-up table rows, perhaps weighted, so that a reduction
// over the tensor can become a pooled lookup.

#ifndef LARDER_FLOW_GRAPH_TABLE_ROWS_H_
#define LARDER_FLOW_GRAPH_TABLE_ROWS_H_

#include <optional>

#include "flow/graph/builder.h"

namespace larder::graph {

struct TableRows {
  Value table;
  // `ids` and `weights` are vectors with an element for each looked-up row.
  Value ids;
  std::optional<Value> weights;
};

// Matches a float32 tensor in which each vector along the last axis is a table row, perhaps
// multiplied by a weight of its own.
std::optional<TableRows> MatchTableRows(Value x);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_TABLE_ROWS_H_
