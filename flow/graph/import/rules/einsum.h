// Lowers ONNX's Einsum operator to transposes, reductions and matrix products.

#ifndef LARDER_FLOW_GRAPH_IMPORT_RULES_EINSUM_H_
#define LARDER_FLOW_GRAPH_IMPORT_RULES_EINSUM_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/graph/builder.h"

namespace larder::graph {

// As numpy.einsum, for one operand or more, which are contracted from left to right.
// InvalidArgument if the equation is malformed or does not fit them.
absl::StatusOr<Value> Einsum(std::string_view equation, absl::Span<const Value> operands);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_IMPORT_RULES_EINSUM_H_
