#include "python/bindings/descriptions.h"

#include <cstdint>
#include <limits>
#include <vector>

#include "absl/strings/str_cat.h"
#include "flow/graph/onnx/metadata.h"
#include "flow/model/hit_rate.h"
#include "flow/model/service/model_paths.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/string_view.h"
#include "nanobind/stl/vector.h"

namespace larder::python {
namespace {

// As ONNX writes a type.
std::string TypeStringOf(DType type) {
  const std::string_view element = type == DType::kFloat32   ? "float"
                                   : type == DType::kFloat64 ? "double"
                                                             : NameOf(type);
  return absl::StrCat("tensor(", element, ")");
}

// ONNX Runtime shows the shapes that the file declares, and callers look for those axes' names.
nb::list ShapeOf(const TensorSpec& spec, const graph::ModelMetadata& metadata) {
  const auto declared = metadata.declared_shapes.find(spec.name);
  const bool is_declared = declared != metadata.declared_shapes.end();
  nb::list shape;
  if (spec.any_rank) return shape;
  for (const AxisSpec& axis : is_declared ? declared->second : spec.axes) {
    shape.append(axis.size           ? nb::cast(*axis.size)
                 : axis.name.empty() ? nb::none()
                                     : TextOf(axis.name));
  }
  return shape;
}

nb::list DescribeTensors(const std::vector<TensorSpec>& specs,
                         const graph::ModelMetadata& metadata) {
  nb::list tensors;
  for (const TensorSpec& spec : specs) {
    nb::dict tensor;
    tensor["name"] = TextOf(spec.name);
    tensor["type"] = TypeStringOf(spec.type);
    tensor["shape"] = ShapeOf(spec, metadata);
    tensors.append(tensor);
  }
  return tensors;
}

nb::dict DescribeMetadata(const graph::ModelMetadata& metadata) {
  nb::dict properties;
  for (const auto& [key, value] : metadata.properties) properties[TextOf(key)] = TextOf(value);
  nb::dict described;
  described["producer_name"] = TextOf(metadata.producer_name);
  described["domain"] = TextOf(metadata.domain);
  described["description"] = TextOf(metadata.description);
  // ONNX Runtime gives this number for a file without a version.
  described["version"] = metadata.version.value_or(std::numeric_limits<int64_t>::max());
  described["graph_name"] = TextOf(metadata.graph_name);
  described["graph_description"] = TextOf(metadata.graph_description);
  described["custom_metadata_map"] = properties;
  return described;
}

}  // namespace

nb::dict DescribeModel(const Model& model, const std::string& path) {
  graph::ModelMetadata metadata;
  if (!IsPipelineFile(path)) metadata = Call([&] { return graph::ReadMetadata(path); });
  const Signature& signature = model.signature();
  nb::dict description;
  description["inputs"] = DescribeTensors(signature.inputs, metadata);
  description["optional_inputs"] = DescribeTensors(signature.optional_inputs, metadata);
  description["outputs"] = DescribeTensors(signature.outputs, metadata);
  description["metadata"] = DescribeMetadata(metadata);
  return description;
}

nb::list DescribeTables(const Model& model) {
  std::vector<TableReport> reports;
  RunWithoutGil([&] { reports = model.Tables(); });
  nb::list tables;
  for (const TableReport& report : reports) {
    nb::dict table;
    table["name"] = TextOf(report.name);
    table["rows"] = report.rows;
    table["dim"] = report.width;
    table["dtype"] = report.type.ToString();
    table["keyed"] = report.keyed;
    table["device"] = report.device;
    table["placement"] = report.cached ? "cached" : "resident";
    table["cache_bytes"] = report.cache_bytes;
    table["lookups"] = report.lookups;
    table["device_hits"] = report.device_hits;
    table["host_hits"] = report.host_hits;
    table["store_reads"] = report.store_reads;
    table["evictions"] = report.evictions;
    table["unknown_ids"] = report.unknown_ids;
    table["substitutes"] = report.substitutes;
    table["wraps"] = report.wraps;
    table["hit_rate"] = HitRateOf({&report, 1});
    tables.append(table);
  }
  return tables;
}

nb::list DescribeGenerations(const Model& model) {
  std::vector<GenerationReport> reports;
  RunWithoutGil([&] { reports = model.Generations(); });
  nb::list generations;
  for (const GenerationReport& report : reports) {
    nb::dict generation;
    generation["store"] = TextOf(report.store);
    generation["store_namespace"] = report.store_namespace;
    generation["number"] = report.number;
    generation["pinned"] = report.pinned;
    generation["tables"] = report.tables;
    generations.append(generation);
  }
  return generations;
}

}  // namespace larder::python
