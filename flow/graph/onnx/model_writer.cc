#include "flow/graph/onnx/model_writer.h"

#include <algorithm>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/concurrency/try_each.h"
#include "base/numbers/rounding.h"
#include "base/path.h"
#include "base/status.h"
#include "flow/graph/onnx/decode_tensor.h"
#include "flow/graph/onnx/for_each_tensor.h"
#include "flow/graph/onnx/messages.h"

namespace larder::graph {
namespace {

constexpr size_t kPieceBytes = size_t{1} << 20;
// Shape inference cannot read external data, and some runtimes take it only for initializers.
constexpr size_t kLargestInlineInitializer = 1024;
constexpr size_t kLargestInlineConstant = size_t{16} << 20;
// Runtimes can memory-map a weight that starts on a page boundary.
constexpr int64_t kPageBytes = 4096;
constexpr int64_t kLineBytes = 64;

// Empty unless the tensor's bytes lie in a file.
absl::StatusOr<std::optional<Weight>> Locate(const onnx::TensorProto& tensor, DataFiles& files) {
  if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return std::nullopt;
  if (DTypeFromNumber(tensor.data_type()).value_or(DType::kString) != DType::kString) {
    LARDER_ASSIGN_OR_RETURN(Weight weight, DecodeWeight(tensor, files));
    return weight;
  }
  LARDER_ASSIGN_OR_RETURN(OtherWeight other, DecodeOtherWeight(tensor, files));
  return std::move(other.bytes);
}

absl::Status ForEachOtherTensor(onnx::ModelProto& model,
                                absl::FunctionRef<absl::Status(onnx::TensorProto&)> visit) {
  for (onnx::FunctionProto& function : *model.mutable_functions())
    LARDER_RETURN_IF_ERROR(ForEachTensor(*function.mutable_node(), visit));
  return ForEachTensor(*model.mutable_graph()->mutable_node(), visit);
}

}  // namespace

WeightStream StreamOf(Weight weight) {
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

absl::Status CheckTensorsExist(onnx::ModelProto& model, DataFiles& sources) {
  const auto check = [&](onnx::TensorProto& tensor) {
    return Annotate(Locate(tensor, sources).status(), absl::StrCat("weight '", tensor.name(), "'"));
  };
  for (onnx::TensorProto& tensor : *model.mutable_graph()->mutable_initializer())
    LARDER_RETURN_IF_ERROR(check(tensor));
  return ForEachOtherTensor(model, check);
}

absl::StatusOr<ModelWriter> ModelWriter::Create(const std::string& path, DataFiles& sources) {
  LARDER_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(path));
  LARDER_ASSIGN_OR_RETURN(AtomicFile data, AtomicFile::Create(path + ".data"));
  return ModelWriter(std::move(file), std::move(data), sources);
}

absl::Status ModelWriter::Replace(onnx::TensorProto& tensor, size_t size,
                                  const WeightStream& stream) {
  return ReplaceAll({{&tensor, size, &stream}}, nullptr);
}

absl::Status ModelWriter::ReplaceAll(absl::Span<const Replacement> replacements, ThreadPool* pool) {
  std::vector<int64_t> offsets;
  for (int64_t end = data_.size(); const Replacement& each : replacements) {
    const int64_t unit = std::cmp_less(each.size, kPageBytes) ? kLineBytes : kPageBytes;
    offsets.push_back(CeilDiv(end, unit) * unit);
    LARDER_RETURN_IF_ERROR(data_.WriteAt(end, std::string(offsets.back() - end, '\0')));
    end = offsets.back() + static_cast<int64_t>(each.size);
  }
  std::mutex mutex;  // Guards `data_`.
  LARDER_RETURN_IF_ERROR(TryEach(pool, replacements.size(), [&](size_t i) {
    const Replacement& each = replacements[i];
    size_t done = 0;
    LARDER_RETURN_IF_ERROR((*each.stream)([&](std::string_view piece) {
      const auto at = static_cast<int64_t>(std::exchange(done, done + piece.size()));
      const std::scoped_lock lock(mutex);
      return done > each.size ? absl::OkStatus() : data_.WriteAt(offsets[i] + at, piece);
    }));
    if (done == each.size) return absl::OkStatus();
    return absl::DataLossError(absl::StrCat("weight '", each.tensor->name(), "' came incomplete"));
  }));
  for (size_t i = 0; i < replacements.size(); ++i)
    PointAtData(*replacements[i].tensor, offsets[i], replacements[i].size);
  return absl::OkStatus();
}

void ModelWriter::PointAtData(onnx::TensorProto& tensor, int64_t offset, size_t size) {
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
}

absl::Status ModelWriter::Copy(onnx::TensorProto& tensor, size_t largest_inline) {
  if (written_.contains(&tensor)) return absl::OkStatus();
  LARDER_ASSIGN_OR_RETURN(const std::optional<Weight> bytes, Locate(tensor, *sources_));
  if (!bytes.has_value()) return absl::OkStatus();
  if (bytes->size > largest_inline) return Replace(tensor, bytes->size, StreamOf(*bytes));
  ClearData(tensor);
  tensor.mutable_raw_data()->resize(bytes->size);
  return bytes->Read(tensor.mutable_raw_data()->data());
}

absl::Status ModelWriter::Commit(onnx::ModelProto& model) {
  for (onnx::TensorProto& tensor : *model.mutable_graph()->mutable_initializer())
    LARDER_RETURN_IF_ERROR(Copy(tensor, kLargestInlineInitializer));
  LARDER_RETURN_IF_ERROR(ForEachOtherTensor(
      model, [&](onnx::TensorProto& tensor) { return Copy(tensor, kLargestInlineConstant); }));
  if (!std::in_range<int>(model.ByteSizeLong())) {
    return absl::ResourceExhaustedError(
        absl::StrCat(file_.path(), ": the constants take more than 2 GiB"));
  }
  LARDER_RETURN_IF_ERROR(file_.Append(model.SerializeAsString()));
  for (const auto& source : sources_->opened()) LARDER_RETURN_IF_ERROR(source->CheckUnmodified());
  LARDER_RETURN_IF_ERROR(data_.Commit());
  return file_.Commit();
}

}  // namespace larder::graph
