// The gradients of table lookups. In these functions, `y` is the lookup node and `g` is the loss's
// gradient with respect to `y`.

#ifndef LARDER_FLOW_GRAPH_GRADIENT_LOOKUP_RULES_H_
#define LARDER_FLOW_GRAPH_GRADIENT_LOOKUP_RULES_H_

#include <optional>

#include "flow/graph/builder.h"

namespace larder::graph {

// The sparse gradient of a table: row `sources[i]` of `values`, times `factors[i]`, is added to the
// gradient of the table's row `ids[i]`.
struct RowGradients {
  Value table;
  // int64[n]: the ids as the lookup received them.
  Value ids;
  Value values;
  // If absent, `sources[i]` is i. An id whose source is -1 is left out.
  std::optional<Value> sources;
  std::optional<Value> factors;  // If absent, every factor is 1.
};

RowGradients TableGradient(Value y, Value g);

// The gradient of the lookup's per-id weights.
Value IdWeightsGradient(Value y, Value g);

// Computes the lookup `y` with kernels, from a float32 `matrix` in place of its table.
Value LookupInMatrix(Value y, Value matrix);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_GRADIENT_LOOKUP_RULES_H_
