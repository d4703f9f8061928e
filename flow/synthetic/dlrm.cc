#include "flow/synthetic/dlrm.h"

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/atomic_file.h"
#include "base/path.h"
#include "base/status.h"
#include "flow/graph/onnx/messages.h"
#include "flow/synthetic/dlrm_graph.h"

namespace larder {
namespace {

constexpr float kTableDeviation = 0.125F;
constexpr int64_t kBlockBytes = int64_t{1} << 20;
constexpr int64_t kPageBytes = 4096;

// The tag and the length that precede the `size` bytes of a protobuf field that holds a message or
// a string.
std::string FieldStart(int number, uint64_t size) {
  constexpr int kLengthDelimited = 2;
  std::string bytes(1, static_cast<char>(number << 3 | kLengthDelimited));
  for (; size >= 0x80; size >>= 7) bytes += static_cast<char>(size | 0x80);
  return bytes + static_cast<char>(size);
}

void DescribeTable(const DlrmSpec& spec, int table, onnx::TensorProto& tensor) {
  tensor.set_name(DlrmTableName(table));
  tensor.set_data_type(onnx::TensorProto::FLOAT);
  tensor.add_dims(spec.rows);
  tensor.add_dims(spec.width);
}

absl::Status AppendTable(const DlrmSpec& spec, WeightSource& weights, AtomicFile& file) {
  constexpr int64_t kFloatBytes = sizeof(float);
  // A prime, so that blocks start at every offset in turn.
  constexpr int64_t kStride = 4099;
  const std::string_view reused =
      spec.reuse_values ? weights.Next(4 * kBlockBytes / kFloatBytes, kTableDeviation) : "";
  int64_t offset = 0;
  for (int64_t left = spec.TableBytes() / spec.tables; left > 0; left -= kBlockBytes) {
    const int64_t bytes = std::min(left, kBlockBytes);
    LARDER_RETURN_IF_ERROR(file.Append(spec.reuse_values
                                           ? reused.substr(offset, bytes)
                                           : weights.Next(bytes / kFloatBytes, kTableDeviation)));
    offset = (offset + kStride * kFloatBytes) % (3 * kBlockBytes);
  }
  return absl::OkStatus();
}

absl::Status WriteWithExternalTables(const DlrmSpec& spec, onnx::ModelProto model,
                                     WeightSource& weights, const std::string& path) {
  LARDER_ASSIGN_OR_RETURN(AtomicFile data, AtomicFile::Create(path + ".data"));
  const int64_t bytes = spec.TableBytes() / spec.tables;
  for (int table = 0; table < spec.tables; ++table) {
    LARDER_RETURN_IF_ERROR(data.Append(std::string(-data.size() & (kPageBytes - 1), '\0')));
    onnx::TensorProto& tensor = *model.mutable_graph()->add_initializer();
    DescribeTable(spec, table, tensor);
    tensor.set_data_location(onnx::TensorProto::EXTERNAL);
    const auto describe = [&](const char* key, const std::string& value) {
      onnx::StringStringEntryProto& entry = *tensor.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    };
    describe("location", FileNameOf(data.path()));
    describe("offset", absl::StrCat(data.size()));
    describe("length", absl::StrCat(bytes));
    LARDER_RETURN_IF_ERROR(AppendTable(spec, weights, data));
  }
  LARDER_RETURN_IF_ERROR(data.Commit());
  return WriteFileAtomically(path, model.SerializeAsString());
}

// Protobuf cannot stream, so this writes the framing of the graph and of its tables itself.
absl::Status WriteInOneFile(const DlrmSpec& spec, onnx::ModelProto model, WeightSource& weights,
                            const std::string& path) {
  const int64_t bytes = spec.TableBytes() / spec.tables;
  const std::string graph = model.graph().SerializeAsString();
  model.clear_graph();
  std::vector<std::string> table_starts;
  size_t graph_size = graph.size();
  for (int table = 0; table < spec.tables; ++table) {
    onnx::TensorProto tensor;
    DescribeTable(spec, table, tensor);
    const std::string start =
        tensor.SerializeAsString() + FieldStart(onnx::TensorProto::kRawDataFieldNumber, bytes);
    table_starts.push_back(
        FieldStart(onnx::GraphProto::kInitializerFieldNumber, start.size() + bytes) + start);
    graph_size += table_starts.back().size() + bytes;
  }
  LARDER_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(path));
  LARDER_RETURN_IF_ERROR(file.Append(
      absl::StrCat(model.SerializeAsString(),
                   FieldStart(onnx::ModelProto::kGraphFieldNumber, graph_size), graph)));
  for (const std::string& start : table_starts) {
    LARDER_RETURN_IF_ERROR(file.Append(start));
    LARDER_RETURN_IF_ERROR(AppendTable(spec, weights, file));
  }
  return file.Commit();
}

}  // namespace

std::vector<TensorSpec> DlrmSpec::Inputs() const {
  const AxisSpec batch = {.name = "batch"};
  std::vector<TensorSpec> inputs = {{"dense", DType::kFloat32, {batch, {.size = kDenseFeatures}}}};
  for (int table = 0; table < tables; ++table) {
    if (bags) {
      inputs.push_back({absl::StrCat("indices_", table),
                        DType::kInt64,
                        {{.name = absl::StrCat("ids_", table)}}});
    }
    inputs.push_back({absl::StrCat(bags ? "offsets_" : "cat_", table), DType::kInt64, {batch}});
  }
  return inputs;
}

absl::Status WriteDlrm(const DlrmSpec& spec, const std::string& path) {
  if (spec.rows < 1 || spec.rows > int64_t{1} << 32) {
    return absl::InvalidArgumentError(absl::StrCat("a table cannot have ", spec.rows, " rows"));
  }
  WeightSource weights(spec.seed);
  onnx::ModelProto model = DlrmWithoutTables(spec, weights);
  constexpr int64_t kMaxFramingBytes = 128;
  const int64_t file_bytes = static_cast<int64_t>(model.ByteSizeLong()) + spec.TableBytes() +
                             spec.tables * kMaxFramingBytes;
  return file_bytes > spec.max_file_bytes
             ? WriteWithExternalTables(spec, std::move(model), weights, path)
             : WriteInOneFile(spec, std::move(model), weights, path);
}

}  // namespace larder
