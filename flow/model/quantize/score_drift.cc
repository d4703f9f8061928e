#include "flow/model/quantize/score_drift.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <memory>
#include <optional>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/batches/batch.h"
#include "flow/io/formats/number.h"

namespace larder {
namespace {

absl::Status AddDifferences(const Tensor& before, const Tensor& after, OutputDrift& drift) {
  if (before.type() == DType::kString) return absl::OkStatus();
  if (before.shape() != after.shape()) {
    return absl::FailedPreconditionError(
        absl::StrCat("output '", drift.output, "' changes its shape from ",
                     ShapeToString(before.shape()), " to ", ShapeToString(after.shape())));
  }
  const auto number_at = [](const Tensor& tensor, int64_t i) {
    return LoadNumber(tensor.type(),
                      static_cast<const std::byte*>(tensor.data()) + i * SizeOf(tensor.type()));
  };
  for (int64_t i = 0; i < before.element_count(); ++i) {
    const Number a = number_at(before, i);
    const Number b = number_at(after, i);
    if (a == b || (std::isnan(a) && std::isnan(b))) continue;
    const auto distance = static_cast<double>(std::abs(a - b));
    const double difference =
        std::isnan(distance) ? std::numeric_limits<double>::infinity() : distance;
    ++drift.changed;
    drift.mean += difference;  // It is divided at the end.
    drift.largest = std::max(drift.largest, difference);
  }
  drift.elements += before.element_count();
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<OutputDrift>> MeasureDrift(
    const ScoringInput& sample, const Model& changed,
    const std::function<absl::Status(double)>& progress) {
  const Signature& signature = sample.model->signature();
  std::map<std::string, int> ranks;
  for (const TensorSpec& input : signature.inputs)
    ranks[input.name] = static_cast<int>(input.axes.size());
  LARDER_ASSIGN_OR_RETURN(const std::shared_ptr<const Model> fitted, changed.WithInputs(ranks));
  std::vector<OutputDrift> drifts;
  for (const TensorSpec& output : signature.outputs) drifts.push_back({.output = output.name});
  while (true) {
    LARDER_ASSIGN_OR_RETURN(const std::optional<Batch> batch, sample.source->Next());
    if (!batch.has_value()) break;
    const RunOptions options = {.first_row = batch->first_row};
    const auto before = sample.model->Run(batch->inputs, options);
    const auto after = before.ok() ? fitted->Run(batch->inputs, options) : before.status();
    if (!after.ok())
      return Annotate(after.status(), PlaceOf(after.status(), *sample.source, *batch));
    for (size_t i = 0; i < drifts.size(); ++i)
      LARDER_RETURN_IF_ERROR(AddDifferences((*before)[i], (*after)[i], drifts[i]));
    LARDER_RETURN_IF_ERROR(progress(batch->fraction_read));
  }
  std::erase_if(drifts, [](const OutputDrift& drift) { return drift.elements == 0; });
  if (drifts.empty())
    return absl::InvalidArgumentError(
        absl::StrCat(sample.source->name(), ": the sample gives no score"));
  for (OutputDrift& drift : drifts) drift.mean /= static_cast<double>(drift.elements);
  return drifts;
}

}  // namespace larder
