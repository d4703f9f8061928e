// The parts of SourceModel that write.

#include <sys/stat.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/atomic_file.h"
#include "base/path.h"
#include "base/status.h"
#include "flow/graph/onnx/decode_tensor.h"
#include "flow/graph/onnx/for_each_tensor.h"
#include "flow/graph/onnx/messages.h"
#include "flow/model/train/weights/source_model.h"

namespace larder::train {
namespace {

constexpr size_t kPieceBytes = size_t{1} << 20;
// Shape inference cannot read external data, and some runtimes take it only for initializers.
constexpr size_t kLargestInlineInitializer = 1024;
constexpr size_t kLargestInlineConstant = size_t{16} << 20;
// Runtimes can memory-map a weight that starts on a page boundary.
constexpr int64_t kPageBytes = 4096;
constexpr int64_t kLineBytes = 64;

// Empty unless the tensor's bytes lie in a file.
absl::StatusOr<std::optional<graph::Weight>> Locate(const onnx::TensorProto& tensor,
                                                    graph::DataFiles& files) {
  if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return std::nullopt;
  if (DTypeFromNumber(tensor.data_type()).value_or(DType::kString) != DType::kString) {
    LARDER_ASSIGN_OR_RETURN(graph::Weight weight, graph::DecodeWeight(tensor, files));
    return weight;
  }
  LARDER_ASSIGN_OR_RETURN(graph::OtherWeight other, graph::DecodeOtherWeight(tensor, files));
  return std::move(other.bytes);
}

absl::Status ForEachOtherTensor(onnx::ModelProto& model,
                                absl::FunctionRef<absl::Status(onnx::TensorProto&)> visit) {
  for (onnx::FunctionProto& function : *model.mutable_functions())
    LARDER_RETURN_IF_ERROR(graph::ForEachTensor(*function.mutable_node(), visit));
  return graph::ForEachTensor(*model.mutable_graph()->mutable_node(), visit);
}

void ClearData(onnx::TensorProto& tensor) {
  tensor.clear_raw_data();
  tensor.clear_float_data();
  tensor.clear_double_data();
  tensor.clear_int32_data();
  tensor.clear_external_data();
  tensor.clear_data_location();
}

// Moves tensors' bytes into the data file, or into their messages.
class DataWriter {
 public:
  DataWriter(AtomicFile& data, graph::DataFiles& sources) : data_(data), sources_(sources) {}

  absl::Status Replace(onnx::TensorProto& tensor, size_t size, const WeightStream& stream) {
    const int64_t unit = std::cmp_less(size, kPageBytes) ? kLineBytes : kPageBytes;
    LARDER_RETURN_IF_ERROR(data_.Append(std::string((unit - data_.size() % unit) % unit, '\0')));
    const int64_t offset = data_.size();
    LARDER_RETURN_IF_ERROR(stream([&](std::string_view piece) { return data_.Append(piece); }));
    if (std::cmp_not_equal(data_.size() - offset, size))
      return absl::DataLossError(absl::StrCat("weight '", tensor.name(), "' came incomplete"));
    ClearData(tensor);
    tensor.set_data_location(onnx::TensorProto::EXTERNAL);
    const auto add = [&](const char* key, const std::string& value) {
      onnx::StringStringEntryProto& entry = *tensor.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    };
    add("location", FileNameOf(data_.path()));
    add("offset", absl::StrCat(offset));
    add("length", absl::StrCat(size));
    written_.insert(&tensor);
    return absl::OkStatus();
  }

  // Does nothing for a tensor that was replaced.
  absl::Status Copy(onnx::TensorProto& tensor, size_t largest_inline) {
    if (written_.contains(&tensor)) return absl::OkStatus();
    LARDER_ASSIGN_OR_RETURN(const std::optional<graph::Weight> bytes, Locate(tensor, sources_));
    if (!bytes.has_value()) return absl::OkStatus();
    if (bytes->size > largest_inline) return Replace(tensor, bytes->size, StreamOf(*bytes));
    ClearData(tensor);
    tensor.mutable_raw_data()->resize(bytes->size);
    return bytes->Read(tensor.mutable_raw_data()->data());
  }

 private:
  AtomicFile& data_;
  graph::DataFiles& sources_;
  std::set<const onnx::TensorProto*> written_;
};

}  // namespace

WeightStream StreamOf(graph::Weight weight) {
  return [weight = std::move(weight)](ByteSink sink) {
    if (weight.file == nullptr) return weight.size == 0 ? absl::OkStatus() : sink(*weight.bytes);
    std::string piece;
    for (size_t done = 0; done < weight.size; done += piece.size()) {
      piece.resize(std::min(kPieceBytes, weight.size - done));
      LARDER_RETURN_IF_ERROR(weight.file->ReadAt(weight.offset + static_cast<int64_t>(done),
                                                 piece.size(), piece.data()));
      LARDER_RETURN_IF_ERROR(sink(piece));
    }
    return absl::OkStatus();
  };
}

// The trained model also copies the tensors that nothing reads. They are checked now, so that a
// missing tensor does not fail a long run at its end.
absl::Status SourceModel::CheckCanWrite() {
  const auto check = [&](onnx::TensorProto& tensor) {
    return Annotate(Locate(tensor, files_).status(), absl::StrCat("weight '", tensor.name(), "'"));
  };
  for (onnx::TensorProto& tensor : *proto_->mutable_graph()->mutable_initializer())
    LARDER_RETURN_IF_ERROR(check(tensor));
  return ForEachOtherTensor(*proto_, check);
}

absl::Status SourceModel::CheckIsNotOwnFile(const std::string& path) const {
  struct stat about{};
  const auto is_it = [&](const std::shared_ptr<const File>& file) {
    return file->version().device == about.st_dev && file->version().inode == about.st_ino;
  };
  if (stat(path.c_str(), &about) == 0 && std::ranges::any_of(files_.opened(), is_it))
    return absl::InvalidArgumentError(absl::StrCat(path, ": is a file of the model being trained"));
  return absl::OkStatus();
}

absl::Status SourceModel::Write(const std::string& path,
                                const std::map<std::string, WeightStream>& replacements) {
  LARDER_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(path));
  LARDER_ASSIGN_OR_RETURN(AtomicFile data, AtomicFile::Create(path + ".data"));
  DataWriter writer(data, files_);
  const auto replace = [&](const std::string& name, onnx::TensorProto& tensor) {
    const auto found = replacements.find(name);
    if (found == replacements.end()) return absl::OkStatus();
    return writer.Replace(tensor, model_.weights.at(name).size, found->second);
  };
  onnx::ModelProto result = *proto_;
  for (onnx::TensorProto& tensor : *result.mutable_graph()->mutable_initializer()) {
    LARDER_RETURN_IF_ERROR(replace(tensor.name(), tensor));
    LARDER_RETURN_IF_ERROR(writer.Copy(tensor, kLargestInlineInitializer));
  }
  for (onnx::NodeProto& node : *result.mutable_graph()->mutable_node()) {
    if (node.output_size() == 1 && stored_.contains(node.output(0)))
      LARDER_RETURN_IF_ERROR(replace(node.output(0), *node.mutable_attribute(0)->mutable_t()));
  }
  LARDER_RETURN_IF_ERROR(ForEachOtherTensor(result, [&](onnx::TensorProto& tensor) {
    return writer.Copy(tensor, kLargestInlineConstant);
  }));
  if (!std::in_range<int>(result.ByteSizeLong()))
    return absl::ResourceExhaustedError(absl::StrCat(path, ": the constants take more than 2 GiB"));
  LARDER_RETURN_IF_ERROR(file.Append(result.SerializeAsString()));
  for (const auto& source : files_.opened()) LARDER_RETURN_IF_ERROR(source->CheckUnmodified());
  LARDER_RETURN_IF_ERROR(data.Commit());
  return file.Commit();
}

}  // namespace larder::train
