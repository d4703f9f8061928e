#include "flow/model/train/job/training_flags.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/numbers/sizes.h"
#include "base/status.h"
#include "flow/io/formats/text.h"

namespace larder {
namespace {

using ps::kOptimizerNames;
using ps::Optimizer;

// In the order of the enum's numbers.
constexpr std::array<std::string_view, 4> kLossNames = {"bce", "mse", "softmax", "model"};

Optimizer UsualOptimizer(size_t kind) {
  return std::array{Optimizer::Sgd(0.001), Optimizer::Adagrad(0.01), Optimizer::Adam(0.001),
                    Optimizer::RowWiseAdagrad(0.01)}[kind];
}

absl::StatusOr<size_t> PositionOfName(std::string_view flag, const std::string& name,
                                      absl::Span<const std::string_view> names) {
  const size_t position = std::ranges::find(names, name) - names.begin();
  if (position < names.size()) return position;
  return absl::InvalidArgumentError(absl::StrCat(flag, " is ",
                                                 absl::StrJoin(names.first(names.size() - 1), ", "),
                                                 " or ", names.back(), ", not ", Quoted(name)));
}

absl::StatusOr<Optimizer> ParseOptimizer(std::string_view flag, const std::string& name,
                                         std::optional<double> rate, double weight_decay) {
  LARDER_ASSIGN_OR_RETURN(const size_t kind, PositionOfName(flag, name, kOptimizerNames));
  Optimizer optimizer = UsualOptimizer(kind);
  optimizer.learning_rate = rate.value_or(optimizer.learning_rate);
  optimizer.weight_decay = weight_decay;
  return optimizer;
}

// Returns an item for each task, from a list that has one for each, one for all, or none.
absl::StatusOr<std::vector<std::string>> ForEachTask(std::string_view flag,
                                                     const std::vector<std::string>& items,
                                                     size_t tasks, const std::string& absent) {
  if (items.size() == tasks) return items;
  if (items.size() <= 1) return std::vector(tasks, items.empty() ? absent : items[0]);
  return absl::InvalidArgumentError(absl::StrCat(flag, " has ", items.size(), " items for ", tasks,
                                                 tasks == 1 ? " task" : " tasks"));
}

absl::Status ParseTasks(const TrainingFlags& flags, TrainerOptions& trainer,
                        ReadingOptions& reading) {
  const size_t count =
      std::max({flags.label.size(), flags.loss.size(), flags.task_outputs.size(), size_t{1}});
  LARDER_ASSIGN_OR_RETURN(const auto losses, ForEachTask("--loss", flags.loss, count, "bce"));
  LARDER_ASSIGN_OR_RETURN(const auto weights,
                          ForEachTask("--task_weights", flags.task_weights, count, "1"));
  LARDER_ASSIGN_OR_RETURN(const auto outputs,
                          ForEachTask("--task_outputs", flags.task_outputs, count, ""));
  if (!flags.sample_weight.empty()) {
    LARDER_ASSIGN_OR_RETURN(reading.sample_weights,
                            ForEachTask("--sample_weight", flags.sample_weight, count, ""));
  }
  reading.labels = flags.label;
  reading.labels.resize(count);
  trainer.tasks.clear();
  for (size_t i = 0; i < count; ++i) {
    LARDER_ASSIGN_OR_RETURN(const size_t loss, PositionOfName("--loss", losses[i], kLossNames));
    Task task = {.name = reading.labels[i], .loss = static_cast<Loss>(loss), .output = outputs[i]};
    if (!absl::SimpleAtod(weights[i], &task.weight)) {
      return absl::InvalidArgumentError(
          absl::StrCat("--task_weights takes numbers, not ", Quoted(weights[i])));
    }
    if (task.loss == Loss::kModel && !task.name.empty()) {
      return absl::InvalidArgumentError(
          "a model's own loss takes no --label, since its labels are inputs of the model");
    }
    if (task.name.empty() && task.loss != Loss::kModel && task.loss != Loss::kSoftmax)
      return absl::InvalidArgumentError("--label must name a column for each task");
    // A model may give its scores beside its loss.
    if (task.loss == Loss::kModel && count == 1) task.name = "loss";
    trainer.tasks.push_back(std::move(task));
  }
  return absl::OkStatus();
}

absl::Status ParsePaddingRows(const std::vector<std::string>& entries, TrainerOptions& options) {
  if (entries.empty()) return absl::OkStatus();
  std::map<std::string, int64_t>& rows = options.padding_rows.emplace();
  if (entries == std::vector<std::string>{"none"}) return absl::OkStatus();
  for (const std::string& entry : entries) {
    const size_t equals = entry.rfind('=');
    int64_t row = 0;
    if (equals == std::string::npos || !absl::SimpleAtoi(entry.substr(equals + 1), &row) ||
        !rows.emplace(entry.substr(0, equals), row).second) {
      return absl::InvalidArgumentError(absl::StrCat(
          "--padding_rows takes one TABLE=ROW for each table, or none, not ", Quoted(entry)));
    }
  }
  return absl::OkStatus();
}

std::string Exactly(double number) { return absl::StrFormat("%.15g", number); }

// The optimizer's name, and its constants unless they are the usual ones.
std::string DescribeOptimizer(const Optimizer& optimizer) {
  const auto kind = static_cast<size_t>(optimizer.kind);
  const Optimizer usual = UsualOptimizer(kind);
  if (optimizer.epsilon == usual.epsilon && optimizer.beta1 == usual.beta1 &&
      optimizer.beta2 == usual.beta2)
    return std::string(kOptimizerNames[kind]);
  return absl::StrFormat("%s(epsilon=%.15g, beta1=%.15g, beta2=%.15g)", kOptimizerNames[kind],
                         optimizer.epsilon, optimizer.beta1, optimizer.beta2);
}

}  // namespace

absl::Status TrainingFlags::Parse(TrainerOptions& trainer, ReadingOptions& reading) const {
  LARDER_RETURN_IF_ERROR(ParseTasks(*this, trainer, reading));
  LARDER_ASSIGN_OR_RETURN(trainer.optimizer,
                          ParseOptimizer("--optimizer", optimizer, learning_rate, weight_decay));
  LARDER_ASSIGN_OR_RETURN(
      trainer.table_optimizer,
      ParseOptimizer("--table_optimizer", table_optimizer.empty() ? optimizer : table_optimizer,
                     table_learning_rate ? table_learning_rate : learning_rate, weight_decay));
  LARDER_RETURN_IF_ERROR(ParsePaddingRows(padding_rows, trainer));
  trainer.clip_norm = clip_norm;
  trainer.seed = seed;
  trainer.trainable = trainable;
  trainer.scoring_model = scoring_model;
  trainer.publish = publish;
  reading.batch_size = batch_size;
  if (!shuffle) return absl::OkStatus();
  const absl::StatusOr<int64_t> bytes = ParseByteSize(shuffle_buffer);
  LARDER_RETURN_IF_ERROR(Annotate(bytes.status(), "--shuffle_buffer"));
  reading.shuffle = {.seed = seed, .buffer_bytes = *bytes};
  return absl::OkStatus();
}

RunSettings SettingsOf(const Trainer& trainer, const TrainerOptions& options,
                       const ReadingOptions& reading) {
  std::vector<std::string> trained;
  std::vector<std::string> padding;
  for (const WeightReport& weight : trainer.weights()) {
    if (weight.trains()) trained.push_back(weight.name);
    if (weight.padding_row.has_value())
      padding.push_back(absl::StrCat(weight.name, "=", *weight.padding_row));
  }
  const auto of_tasks = [tasks = options.AllTasks()](const auto& describe) {
    return absl::StrJoin(tasks, ",",
                         [&](std::string* text, const Task& task) { *text += describe(task); });
  };
  const Optimizer& dense = options.optimizer;
  const Optimizer& tables = options.TableOptimizer();
  RunSettings settings = {
      {"loss",
       of_tasks([](const Task& task) { return kLossNames[static_cast<size_t>(task.loss)]; })},
      {"task_weights", of_tasks([](const Task& task) { return Exactly(task.weight); })},
      {"task_outputs", of_tasks([](const Task& task) { return task.output; })},
      {"label", absl::StrJoin(reading.labels, ",")},
      {"sample_weight", absl::StrJoin(reading.sample_weights, ",")},
      {"optimizer", DescribeOptimizer(dense)},
      {"learning_rate", Exactly(dense.learning_rate)},
      {"table_optimizer", DescribeOptimizer(tables)},
      {"table_learning_rate", Exactly(tables.learning_rate)},
      {"weight_decay",
       Exactly(dense.weight_decay) +
           (tables.weight_decay == dense.weight_decay ? "" : "," + Exactly(tables.weight_decay))},
      {"clip_norm", options.clip_norm.has_value() ? Exactly(*options.clip_norm) : ""},
      {"columns", absl::StrJoin(reading.columns.columns, ",")},
      {"bind", absl::StrJoin(reading.columns.bind, ",")},
      {"fill", absl::StrJoin(reading.columns.fill, ",")},
      {"hex", absl::StrJoin(reading.columns.hex, ",")},
      {"separator", reading.columns.separator},
      {"decimal", reading.columns.decimal},
      {"batch_size", absl::StrCat(BatchSizeOf(trainer.signature(), reading))},
      {"trainable", absl::StrJoin(trained, ",")},
      {"padding_rows", padding.empty() ? "none" : absl::StrJoin(padding, ",")},
      {"shuffle", reading.shuffle.has_value() ? "true" : "false"}};
  if (trainer.uses_seed()) settings["seed"] = absl::StrCat(options.seed);
  if (reading.shuffle.has_value()) {
    settings["seed"] = absl::StrCat(reading.shuffle->seed);
    settings["shuffle_buffer"] = absl::StrCat(reading.shuffle->buffer_bytes);
  }
  return settings;
}

}  // namespace larder
