// Reading an ONNX file without reading its weights.

#ifndef LARDER_FLOW_GRAPH_ONNX_SKELETON_H_
#define LARDER_FLOW_GRAPH_ONNX_SKELETON_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/file.h"

namespace larder::graph {

// As an external data location: the model's own file. No path contains a NUL.
inline constexpr std::string_view kOwnFile("\0", 1);

// No subgraph of a skeleton lies within more messages than this.
inline constexpr int kDeepestSkeleton = 640;

// Returns the file's ModelProto, serialised, with the bytes of each large tensor replaced by an
// external data reference to kOwnFile. Neither time nor memory depends on the size of those
// tensors, and protobuf's limit of 2 GiB does not apply to the file. InvalidArgument if it is no
// ONNX model, DataLoss if it is truncated, ResourceExhausted if the rest is too large or too deeply
// nested.
absl::StatusOr<std::string> ReadSkeleton(const File& file);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_ONNX_SKELETON_H_
