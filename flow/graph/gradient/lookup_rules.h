// The gradients of lookups. `y` is the lookup and `g` its gradient.

#ifndef LARDER_FLOW_GRAPH_GRADIENT_LOOKUP_RULES_H_
#define LARDER_FLOW_GRAPH_GRADIENT_LOOKUP_RULES_H_

#include <optional>

#include "flow/graph/builder.h"

namespace larder::graph {

// Row `sources[i]` of `values`, times `factors[i]`, adds to the gradient of the table's row
// `ids[i]`.
struct RowGradients {
  Value table;
  // int64[n], as the lookup got them.
  Value ids;
  Value values;
  std::optional<Value> sources;  // If empty, i. An id whose source is -1 is left out.
  std::optional<Value> factors;  // If empty, 1.
};

RowGradients TableGradient(Value y, Value g);

// For the weights of the ids.
Value IdWeightsGradient(Value y, Value g);

// Computes the lookup `y` with kernels, from a float32 `matrix` in place of its table.
Value LookupInMatrix(Value y, Value matrix);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_GRADIENT_LOOKUP_RULES_H_
