#include "flow/graph/onnx/read_model.h"

#include <memory>
#include <utility>

#include "base/status.h"
#include "flow/graph/onnx/convert.h"
#include "flow/graph/onnx/parse_model.h"
#include "google/protobuf/arena.h"

namespace larder::graph {
namespace {

absl::StatusOr<OnnxModel> ReadOpenModel(std::shared_ptr<const File> file) {
  google::protobuf::Arena arena;
  onnx::ModelProto& proto = *google::protobuf::Arena::Create<onnx::ModelProto>(&arena);
  LARDER_RETURN_IF_ERROR(ParseModel(*file, proto));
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
