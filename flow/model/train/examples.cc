#include "flow/model/train/examples.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/signature.h"

namespace larder {
namespace {

absl::Status CheckLabel(Loss loss, float label) {
  std::string_view fault;
  if (loss == Loss::kBinaryCrossEntropy && !(label >= 0 && label <= 1)) {
    fault = "is outside [0, 1], which cross-entropy needs";
  } else if (loss == Loss::kSoftmax && !(label >= 0 && label == std::floor(label))) {
    fault = "is not a candidate's position, which a softmax loss needs";
  } else if (loss != Loss::kModel && !std::isfinite(label)) {
    fault = "is not finite";
  } else {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat("the label ", label, " ", fault));
}

absl::Status CheckSampleWeight(const TaskReport& task, float weight) {
  if (task.is_loss_of_batch && weight != 1) {
    return absl::InvalidArgumentError(
        "the model gives one loss for the whole batch, so its rows cannot be weighted; give it the "
        "weights as an input, or let it output each row's loss");
  }
  if (weight >= 0 && std::isfinite(weight)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the sample weight ", weight, " is negative or not finite"));
}

// Calls `check` with each number of the matrix, and its task.
absl::Status CheckMatrix(std::string_view name, const Tensor& matrix,
                         absl::Span<const TaskReport> tasks, int64_t rows, const auto& check) {
  if (matrix.type() != DType::kFloat32)
    return absl::InvalidArgumentError(absl::StrCat("the ", name, " are not float32"));
  if (matrix.element_count() != rows * std::ssize(tasks) ||
      (tasks.size() > 1 && matrix.shape().front() != rows)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the ", name, " have the shape ", ShapeToString(matrix.shape()), ", for ",
                     rows, " rows and ", tasks.size(), tasks.size() == 1 ? " task" : " tasks"));
  }
  const float* next = matrix.values<float>().data();
  for (int64_t row = 0; row < rows; ++row) {
    for (const TaskReport& task : tasks) {
      const absl::Status status = check(task, *next++);
      if (status.ok()) continue;
      return BlameRow(tasks.size() == 1 ? status : Annotate(status, "task '" + task.name + "'"),
                      row);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckLabels(Loss loss, absl::Span<const float> labels) {
  for (int64_t row = 0; row < std::ssize(labels); ++row) {
    if (const absl::Status status = CheckLabel(loss, labels[row]); !status.ok())
      return BlameRow(status, row);
  }
  return absl::OkStatus();
}

absl::Status CheckExamples(absl::Span<const TaskReport> tasks, const Examples& examples,
                           int64_t rows) {
  const auto needs_labels = [](const Task& task) { return task.loss != Loss::kModel; };
  if (examples.labels.element_count() > 0 || std::ranges::any_of(tasks, needs_labels)) {
    LARDER_RETURN_IF_ERROR(
        CheckMatrix("labels", examples.labels, tasks, rows,
                    [](const Task& task, float label) { return CheckLabel(task.loss, label); }));
  }
  if (examples.sample_weights.element_count() == 0) return absl::OkStatus();
  return CheckMatrix("sample weights", examples.sample_weights, tasks, rows, CheckSampleWeight);
}

}  // namespace larder
