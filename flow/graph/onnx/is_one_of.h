// Tests an ONNX node against a list of operator names.

#ifndef LARDER_FLOW_GRAPH_ONNX_IS_ONE_OF_H_
#define LARDER_FLOW_GRAPH_ONNX_IS_ONE_OF_H_

#include <algorithm>
#include <string_view>

#include "absl/types/span.h"
#include "flow/graph/onnx/onnx_model.h"

namespace larder::graph {

// Whether the node's operator is among `ops`.
inline bool IsOneOf(const OnnxNode& node, absl::Span<const std::string_view> ops) {
  return std::ranges::count(ops, node.op) > 0;
}

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_ONNX_IS_ONE_OF_H_
