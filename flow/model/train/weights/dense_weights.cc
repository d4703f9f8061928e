#include "flow/model/train/weights/dense_weights.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "base/numbers/floats.h"
#include "base/status.h"
#include "device/float_conversion.h"
#include "device/update_row.h"

namespace larder::train {
namespace {

// A checkpoint's blob may have 1 GiB.
constexpr int64_t kMaxBytes = int64_t{1000} << 20;

bool IsFinite(const Tensor& tensor) { return AllFinite(tensor.data(), tensor.byte_size()); }

}  // namespace

absl::StatusOr<DenseWeights> DenseWeights::Read(const Engine& engine, const graph::OnnxModel& model,
                                                const graph::TrainingPorts& ports,
                                                const ps::Optimizer& optimizer) {
  DenseWeights weights(engine, optimizer);
  int64_t bytes = 0;
  for (const graph::TrainingPorts::Dense& port : ports.dense()) {
    const graph::Weight& weight = model.weights.at(port.name());
    const auto count = static_cast<int64_t>(weight.size / SizeOf(weight.type));
    const int64_t floats = count + optimizer.StateWidth(count);
    bytes += floats * int64_t{sizeof(float)};
    if (bytes > kMaxBytes) {
      return absl::ResourceExhaustedError(
          absl::StrCat("with '", port.name(), "', the weights that are not read by rows and their ",
                       "optimizer state take more than ", kMaxBytes >> 20, " MiB"));
    }
    LARDER_ASSIGN_OR_RETURN(const Tensor record, Tensor::Allocate(DType::kFloat32, {floats}));
    std::ranges::fill(record.values<float>(), 0.0F);
    const Tensor value = Tensor::Borrow(DType::kFloat32, weight.shape, record.data());
    LARDER_ASSIGN_OR_RETURN(const Tensor stored, Tensor::Allocate(weight.type, weight.shape));
    LARDER_RETURN_IF_ERROR(weight.Read(stored.data()));
    ConvertFloats(weight.type, stored.data(), DType::kFloat32, value.data(), count);
    weights.entries_.push_back({port.name(), weight.type, port.gradient(), record, value});
  }
  return weights;
}

void DenseWeights::AppendTo(std::vector<Tensor>& inputs) const {
  for (const Entry& entry : entries_) inputs.push_back(entry.value);
}

absl::Status DenseWeights::CheckGradients(absl::Span<const Tensor> outputs) const {
  for (const Entry& entry : entries_) {
    if (outputs[entry.gradient].byte_size() != entry.value.byte_size())
      return absl::InternalError(
          absl::StrCat("the gradient of '", entry.name, "' does not fit it"));
    if (IsFinite(outputs[entry.gradient])) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("the gradient of '", entry.name, "' is not finite"));
  }
  return absl::OkStatus();
}

absl::Status DenseWeights::CheckValues() const {
  for (const Entry& entry : entries_) {
    if (IsFinite(entry.record)) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("weight '", entry.name, "' or its optimizer state is not finite"));
  }
  return absl::OkStatus();
}

void DenseWeights::Update(absl::Span<const Tensor> outputs, int64_t step) {
  UpdateRule rule = optimizer_.RuleForStep(step);
  // Unlike SparseAdam, Adam adds epsilon after it has corrected the bias.
  if (optimizer_.kind == ps::Optimizer::Kind::kAdam) {
    const double correction = 1 - std::pow(optimizer_.beta2, static_cast<double>(step));
    rule.epsilon = static_cast<float>(optimizer_.epsilon * std::sqrt(correction));
  }
  engine_->pool().ParallelFor(std::ssize(entries_), [&](int64_t index) {
    const Entry& entry = entries_[index];
    UpdateRow(rule, entry.value.element_count(), outputs[entry.gradient].values<float>().data(),
              entry.record.values<float>().data());
  });
}

void DenseWeights::Save(Checkpoint& checkpoint) const {
  for (const Entry& entry : entries_) {
    Checkpoint::Dense& dense = *checkpoint.add_dense();
    dense.set_name(entry.name);
    dense.set_record(entry.record.bytes());
  }
}

absl::Status DenseWeights::Restore(const Checkpoint& checkpoint) {
  std::map<std::string_view, std::string_view> records;
  for (const Checkpoint::Dense& dense : checkpoint.dense()) records[dense.name()] = dense.record();
  const auto is_there = [&](const Entry& entry) {
    return records.contains(entry.name) && records[entry.name].size() == entry.record.byte_size();
  };
  if (records.size() != entries_.size() || !std::ranges::all_of(entries_, is_there))
    return absl::FailedPreconditionError("the checkpoint trains other weights");
  for (const Entry& entry : entries_)
    std::ranges::copy(records[entry.name], static_cast<char*>(entry.record.data()));
  return absl::OkStatus();
}

void DenseWeights::AddStreams(std::map<std::string, WeightStream>& streams) const {
  for (const Entry& entry : entries_) {
    streams[entry.name] = [&entry](ByteSink sink) -> absl::Status {
      LARDER_ASSIGN_OR_RETURN(const Tensor stored,
                              Tensor::Allocate(entry.stored_type, entry.value.shape()));
      ConvertFloats(DType::kFloat32, entry.value.data(), stored.type(), stored.data(),
                    entry.value.values<float>().size());
      return sink(stored.bytes());
    };
  }
}

}  // namespace larder::train
