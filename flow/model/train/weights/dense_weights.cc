#include "flow/model/train/weights/dense_weights.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <set>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/numbers/floats.h"
#include "base/status.h"
#include "device/float_conversion.h"
#include "device/update_row.h"
#include "flow/tensors.h"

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
  std::multiset<size_t> outputs;
  for (const auto& dense : ports.dense()) outputs.insert(dense.output());
  for (const auto& rows : ports.rows()) outputs.insert({rows.values(), rows.factors()});
  int64_t bytes = 0;
  for (const graph::TrainingPorts::Dense& port : ports.dense()) {
    const graph::Weight& weight = model.weights.at(port.name());
    const auto count = static_cast<int64_t>(weight.size / SizeOf(weight.type));
    const int64_t floats = count + (port.is_statistic() ? 0 : optimizer.StateWidth(count));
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
    weights.entries_.push_back({port.name(), weight.type, port.is_statistic(), port.output(),
                                outputs.count(port.output()) > 1, record, value});
  }
  return weights;
}

void DenseWeights::AppendTo(std::vector<Tensor>& inputs) const {
  for (const Entry& entry : entries_) inputs.push_back(entry.value);
}

absl::Status DenseWeights::TakeGradients(std::vector<Tensor>& outputs) {
  for (Entry& entry : entries_) {
    const Tensor given =
        entry.shares_output ? outputs[entry.output] : std::exchange(outputs[entry.output], {});
    if (given.byte_size() != entry.value.byte_size()) {
      return absl::InternalError(
          absl::StrCat("the gradient of '", entry.name, "' does not fit it"));
    }
    if (entry.update.element_count() > 0) {
      const absl::Span<float> sum = entry.update.values<float>();
      std::ranges::transform(sum, given.values<float>(), sum.begin(), std::plus());
    } else {
      // Sums and clipping change the gradient in place.
      entry.update =
          entry.shares_output ? Tensor::Of<float>(given.shape(), given.values<float>()) : given;
    }
  }
  return absl::OkStatus();
}

void DenseWeights::ClearGradients() {
  for (Entry& entry : entries_) entry.update = {};
}

double DenseWeights::GradientNorm() const {
  std::vector<double> squares(entries_.size());
  engine_->pool().ParallelFor(std::ssize(entries_), [&](int64_t index) {
    if (entries_[index].is_statistic) return;
    const absl::Span<const float> values = entries_[index].update.values<float>();
    squares[index] = std::transform_reduce(values.begin(), values.end(), values.begin(), 0.0,
                                           std::plus(), std::multiplies<double>());
  });
  return std::sqrt(std::accumulate(squares.begin(), squares.end(), 0.0));
}

absl::Status DenseWeights::CheckGradients() const {
  for (const Entry& entry : entries_) {
    if (IsFinite(entry.update)) continue;
    return absl::InvalidArgumentError(
        absl::StrCat(entry.is_statistic ? "the new value" : "the gradient", " of '", entry.name,
                     "' is not finite"));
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

void DenseWeights::Update(float factor, int64_t step) {
  UpdateRule rule = optimizer_.RuleForStep(step);
  // Unlike SparseAdam, Adam adds epsilon after it has corrected the bias.
  if (optimizer_.kind == ps::Optimizer::Kind::kAdam) {
    const double correction = 1 - std::pow(optimizer_.beta2, static_cast<double>(step));
    rule.epsilon = static_cast<float>(optimizer_.epsilon * std::sqrt(correction));
  }
  engine_->pool().ParallelFor(std::ssize(entries_), [&](int64_t index) {
    const Entry& entry = entries_[index];
    if (entry.is_statistic) {
      CopyElements(entry.update, entry.value.data());
      return;
    }
    const absl::Span<float> gradient = entry.update.values<float>();
    if (factor != 1) {
      for (float& each : gradient) each *= factor;
    }
    UpdateRow(rule, std::ssize(gradient), gradient.data(), entry.record.values<float>().data());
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
