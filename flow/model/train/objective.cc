#include "flow/model/train/objective.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/signature.h"
#include "flow/tensors.h"

namespace larder::train {

absl::Status ValidateTasks(absl::Span<const Task> tasks) {
  constexpr size_t kMaxTasks = 1024;
  if (tasks.size() > kMaxTasks)
    return absl::InvalidArgumentError(absl::StrCat("there may be at most ", kMaxTasks, " tasks"));
  for (const Task& task : tasks) {
    if (!(task.weight >= 0 && std::isfinite(static_cast<float>(task.weight))))
      return absl::InvalidArgumentError("a task's weight must be finite and not negative");
  }
  if (std::ranges::any_of(tasks, [](const Task& task) { return task.weight > 0; }))
    return absl::OkStatus();
  return absl::InvalidArgumentError("every task has the weight 0, so nothing would be learned");
}

std::vector<TaskReport> ReportTasks(absl::Span<const Task> tasks,
                                    const graph::TrainingPorts& ports) {
  std::vector<TaskReport> reports;
  for (const graph::TrainingPorts::Task& port : ports.tasks()) {
    TaskReport& report = reports.emplace_back(TaskReport{tasks[reports.size()]});
    report.output = port.output();
    if (port.has_column()) report.column = port.column();
    report.is_in_batch = port.is_in_batch();
    report.is_loss_of_batch = port.is_loss_of_batch();
    if (report.name.empty())
      report.name = report.output + (report.column ? absl::StrCat("[", *report.column, "]") : "");
  }
  // Reports and metrics tell tasks apart by their names.
  std::map<std::string, int> uses;
  for (TaskReport& report : reports) {
    if (const int count = ++uses[report.name]; count > 1) absl::StrAppend(&report.name, "#", count);
  }
  return reports;
}

absl::StatusOr<TaskInputs> TaskInputsOf(absl::Span<const TaskReport> tasks,
                                        const Examples& examples, int64_t rows, int64_t step_rows) {
  LARDER_RETURN_IF_ERROR(CheckExamples(tasks, examples, rows));
  const Shape shape = {rows, std::ssize(tasks)};
  LARDER_ASSIGN_OR_RETURN(const Tensor shares, Tensor::Allocate(DType::kFloat32, shape));
  const absl::Span<float> values = shares.values<float>();
  const bool is_weighted = examples.sample_weights.element_count() > 0;
  const float* const weights =
      is_weighted ? examples.sample_weights.values<float>().data() : nullptr;
  for (size_t task = 0; task < tasks.size(); ++task) {
    const auto share = static_cast<float>(tasks[task].weight / static_cast<double>(step_rows));
    for (size_t i = task; i < values.size(); i += tasks.size())
      values[i] = is_weighted ? share * weights[i] : share;
  }
  // Labels that nothing reads only need the right shape.
  const bool has_labels = examples.labels.element_count() > 0;
  return TaskInputs{has_labels ? Reshaped(examples.labels, shape) : shares, shares};
}

absl::Status CheckScores(absl::Span<const TaskReport> tasks, const TaskInputs& inputs,
                         const Tensor& matrix) {
  const absl::Span<const float> scores = matrix.values<float>();
  for (size_t i = 0; i < scores.size(); ++i) {
    const TaskReport& task = tasks[i % tasks.size()];
    std::string fault;
    // A NaN passes, and is reported as a loss that is not finite.
    if (task.loss == Loss::kBinaryCrossEntropy && (scores[i] < 0 || scores[i] > 1)) {
      fault = absl::StrCat("the model gives the score ", scores[i],
                           ", but cross-entropy needs a probability; end the model in a sigmoid");
    } else if (task.loss == Loss::kSoftmax && scores[i] == 0) {
      fault = absl::StrCat("the label ", inputs.labels.values<float>()[i],
                           " is past the last candidate; positions count from 0");
    } else {
      continue;
    }
    if (tasks.size() > 1) fault = absl::StrCat("task '", task.name, "': ", fault);
    return BlameRow(absl::InvalidArgumentError(fault), static_cast<int64_t>(i / tasks.size()));
  }
  return absl::OkStatus();
}

}  // namespace larder::train
