#include "flow/serve/triton/warm_up_samples.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/path.h"
#include "base/status.h"
#include "flow/io/formats/text.h"
#include "flow/serve/protocol/wire_tensor.h"
#include "flow/serve/triton/data_types.h"
#include "flow/serve/triton/model_config.pb.h"

namespace larder::serve {
namespace {

constexpr int64_t kMaxSampleBytes = int64_t{1} << 30;

// Random integers would be unknown ids or broken offsets, so `random_data` gets zeros too.
absl::StatusOr<Tensor> Zeros(const DeclaredTensor& declared) {
  LARDER_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(declared.type, declared.shape));
  if (declared.type != DType::kString)
    std::fill_n(static_cast<char*>(tensor.data()), tensor.byte_size(), 0);
  return tensor;
}

// The file holds one row, which is repeated to fill the batch.
absl::StatusOr<Tensor> RepeatedRow(const DeclaredTensor& declared, const std::string& path,
                                   int64_t rows) {
  LARDER_RETURN_IF_ERROR(File::Open(path).status());  // Refuses a pipe, on which ReadFile blocks.
  LARDER_ASSIGN_OR_RETURN(const std::string row, ReadFile(path, kMaxSampleBytes / rows));
  std::string bytes;
  for (int64_t i = 0; i < rows; ++i) bytes += row;
  return DecodeRawTensor(declared, bytes);
}

absl::StatusOr<Tensor> SampleInput(const TritonConfig& config, const triton::Warmup& sample,
                                   const TensorSpec& spec) {
  const auto found = sample.inputs().find(spec.name);
  if (found == sample.inputs().end()) return absl::InvalidArgumentError("it is missing");
  const triton::Warmup::Data& data = found->second;
  if (data.data_type() != ConfigTypeOf(spec.type))
    return absl::InvalidArgumentError("its data_type is not the model's");
  const bool is_batched = config.proto().max_batch_size() > 0;
  const int64_t rows = is_batched ? std::max<int64_t>(sample.batch_size(), 1) : 1;
  Shape shape(is_batched ? 1 : 0, rows);
  shape.insert(shape.end(), data.dims().begin(), data.dims().end());
  LARDER_ASSIGN_OR_RETURN(const DeclaredTensor declared,
                          DeclaredTensor::Check(DatatypeName(spec.type), shape, kMaxSampleBytes));
  if (!data.has_input_data_file()) return Zeros(declared);
  return RepeatedRow(declared, FolderOf(config.path()) + "warmup/" + data.input_data_file(), rows);
}

absl::Status ScoreSample(const TritonConfig& config, const triton::Warmup& sample,
                         const TensorMapping& tensors,
                         absl::FunctionRef<absl::Status(std::vector<Tensor>)> score) {
  std::vector<Tensor> inputs;
  for (const TensorMapping::Link& link : tensors.inputs()) {
    absl::StatusOr<Tensor> input = SampleInput(config, sample, link.spec);
    if (!input.ok()) return InInput(input.status(), link.spec.name);
    inputs.push_back(*std::move(input));
  }
  LARDER_ASSIGN_OR_RETURN(inputs, tensors.ToModel(std::move(inputs)));
  const bool is_made_up = std::ranges::any_of(
      sample.inputs(), [](const auto& input) { return !input.second.has_input_data_file(); });
  for (uint32_t run = 0; run < std::max<uint32_t>(sample.count(), 1); ++run) {
    const absl::Status status = score(inputs);
    if (!is_made_up || !absl::IsOutOfRange(status)) LARDER_RETURN_IF_ERROR(status);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ScoreWarmUpSamples(const TritonConfig& config, const TensorMapping& tensors,
                                absl::FunctionRef<absl::Status(std::vector<Tensor>)> score) {
  for (const triton::Warmup& sample : config.proto().model_warmup()) {
    LARDER_RETURN_IF_ERROR(
        Annotate(ScoreSample(config, sample, tensors, score),
                 absl::StrCat(config.path(), ": model_warmup ", Quoted(sample.name()))));
  }
  return absl::OkStatus();
}

}  // namespace larder::serve
