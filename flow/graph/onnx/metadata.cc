#include "flow/graph/onnx/metadata.h"

#include "base/file.h"
#include "base/status.h"
#include "flow/graph/onnx/parse_model.h"

namespace larder::graph {
namespace {

void AddDeclaredShape(const onnx::ValueInfoProto& value, ModelMetadata& metadata) {
  const onnx::TypeProto::Tensor& type = value.type().tensor_type();
  if (!type.has_shape()) return;
  std::vector<AxisSpec> axes;
  for (const onnx::TensorShapeProto::Dimension& dim : type.shape().dim()) {
    AxisSpec& axis = axes.emplace_back(AxisSpec{.name = dim.dim_param()});
    if (dim.has_dim_value() && dim.dim_value() >= 0) axis.size = dim.dim_value();
  }
  metadata.declared_shapes.emplace(value.name(), std::move(axes));
}

}  // namespace

absl::StatusOr<ModelMetadata> ReadMetadata(const std::string& path) {
  LARDER_ASSIGN_OR_RETURN(const File file, File::Open(path));
  onnx::ModelProto model;
  LARDER_RETURN_IF_ERROR(Annotate(ParseModel(file, model), path));
  ModelMetadata metadata = {.producer_name = model.producer_name(),
                            .domain = model.domain(),
                            .description = model.doc_string(),
                            .graph_name = model.graph().name(),
                            .graph_description = model.graph().doc_string()};
  if (model.has_model_version()) metadata.version = model.model_version();
  for (const onnx::StringStringEntryProto& entry : model.metadata_props())
    metadata.properties[entry.key()] = entry.value();
  for (const onnx::ValueInfoProto& input : model.graph().input()) AddDeclaredShape(input, metadata);
  for (const onnx::ValueInfoProto& output : model.graph().output())
    AddDeclaredShape(output, metadata);
  return metadata;
}

}  // namespace larder::graph
