#include "flow/graph/onnx/read_model.h"

#include <cstdint>
#include <memory>
#include <utility>

#include "base/status.h"
#include "flow/graph/onnx/convert.h"
#include "flow/graph/onnx/skeleton.h"
#include "google/protobuf/arena.h"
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

absl::StatusOr<OnnxModel> ReadOpenModel(std::shared_ptr<const File> file) {
  LARDER_ASSIGN_OR_RETURN(const std::string skeleton, ReadSkeleton(*file));
  google::protobuf::Arena arena;
  onnx::ModelProto& proto = *google::protobuf::Arena::Create<onnx::ModelProto>(&arena);
  if (!Parse(skeleton, proto) || !proto.has_graph()) {
    return absl::InvalidArgumentError("not an ONNX model, or a damaged or truncated one");
  }
  // The list follows the graph, so it is the first thing that a truncated file lacks.
  if (proto.opset_import().empty())
    return absl::DataLossError("the model names no opset; it may be truncated");
  DataFiles files(std::move(file));
  return Convert(proto, files);
}

}  // namespace

absl::StatusOr<OnnxModel> ReadModel(const std::string& path) {
  LARDER_ASSIGN_OR_RETURN(File file, File::Open(path));
  absl::StatusOr<OnnxModel> model = ReadOpenModel(std::make_shared<const File>(std::move(file)));
  if (!model.ok()) return Annotate(model.status(), path);
  return model;
}

}  // namespace larder::graph
