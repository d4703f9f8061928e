// Recognising rows that could be pooled as they are read.

#ifndef LARDER_FLOW_GRAPH_TABLE_ROWS_H_
#define LARDER_FLOW_GRAPH_TABLE_ROWS_H_

#include <optional>

#include "flow/graph/builder.h"

namespace larder::graph {

struct TableRows {
  Value table;
  // Vectors, with an element for each row.
  Value ids;
  std::optional<Value> weights;
};

// Matches a float32 tensor whose last axis runs along rows of a table, each perhaps multiplied by a
// factor of its own.
std::optional<TableRows> MatchTableRows(Value x);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_TABLE_ROWS_H_
