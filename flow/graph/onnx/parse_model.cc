#include "flow/graph/onnx/parse_model.h"

#include <cstdint>
#include <string>
#include <utility>

#include "base/status.h"
#include "flow/graph/onnx/skeleton.h"
#include "google/protobuf/io/coded_stream.h"

namespace larder::graph {
namespace {

// Protobuf's own limit on nesting would make a deep model look damaged.
bool Parse(const std::string& skeleton, onnx::ModelProto& proto) {
  if (!std::in_range<int>(skeleton.size())) return false;
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(skeleton.data()),
                                                static_cast<int>(skeleton.size()));
  stream.SetRecursionLimit(kDeepestSkeleton);
  return proto.ParseFromCodedStream(&stream) && stream.ConsumedEntireMessage();
}

}  // namespace

absl::Status ParseModel(const File& file, onnx::ModelProto& proto) {
  LARDER_ASSIGN_OR_RETURN(const std::string skeleton, ReadSkeleton(file));
  if (!Parse(skeleton, proto) || !proto.has_graph()) {
    return absl::InvalidArgumentError("not an ONNX model, or a damaged or truncated one");
  }
  // The list of opsets follows the graph in the file, so it is the first thing that a truncated
  // file lacks.
  if (proto.opset_import().empty())
    return absl::DataLossError("the model names no opset; it may be truncated");
  return absl::OkStatus();
}

}  // namespace larder::graph
