// Reads an ONNX file without loading its weights. The result, called the skeleton, is the file's
// protobuf with each large tensor's data replaced by a reference to where that data lies in the
// file.

#ifndef LARDER_FLOW_GRAPH_ONNX_SKELETON_H_
#define LARDER_FLOW_GRAPH_ONNX_SKELETON_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/file.h"

namespace larder::graph {

// The external data location that means the model's own file. It cannot clash with a real path,
// since no path contains a NUL.
inline constexpr std::string_view kOwnFile("\0", 1);

// An upper bound on how deeply the messages around a skeleton's subgraphs are nested.
inline constexpr int kDeepestSkeleton = 640;

// Returns the file's serialised ModelProto, with the bytes of each large tensor replaced by an
// external data reference to kOwnFile. Neither time nor memory depends on the size of those
// tensors, and protobuf's limit of 2 GiB does not apply to the file. InvalidArgument if the file is
// not an ONNX model; DataLoss if the file is truncated; ResourceExhausted if the skeleton is too
// large or too deeply nested.
absl::StatusOr<std::string> ReadSkeleton(const File& file);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_ONNX_SKELETON_H_
