#include "flow/model/train/job/metrics.h"

#include <memory>

#include "absl/strings/str_format.h"
#include "base/status.h"
#include "flow/model/train/job/auc.h"
#include "flow/model/train/job/steps.h"

namespace larder {
namespace {

class MetricSums {
 public:
  explicit MetricSums(const TaskReport& task)
      : sums_{.task = task},
        has_classes_(task.loss == Loss::kBinaryCrossEntropy ||
                     task.loss == Loss::kMeanSquaredError) {}

  void Add(float score, float loss, float label, double weight) {
    ++sums_.rows;
    if (weight == 0) return;
    weight_ += weight;
    sums_.loss += weight * loss;
    has_classes_ &= label == 0 || label == 1;
    if (has_classes_) auc_.Add(score, label == 1, weight);
    if (sums_.task.loss != Loss::kSoftmax) return;
    ranking_.recall_at_1 += score <= 1 ? weight : 0;
    ranking_.recall_at_10 += score <= 10 ? weight : 0;
    ranking_.mean_reciprocal_rank += weight / score;
  }

  TaskMetrics Means() {
    TaskMetrics means = sums_;
    means.loss /= weight_;
    if (has_classes_) means.auc = auc_.Area();
    if (sums_.task.loss == Loss::kSoftmax) {
      means.ranking = {ranking_.recall_at_1 / weight_, ranking_.recall_at_10 / weight_,
                       ranking_.mean_reciprocal_rank / weight_};
    }
    return means;
  }

 private:
  TaskMetrics sums_;
  TaskMetrics::Ranking ranking_;
  double weight_ = 0;
  bool has_classes_;
  Auc auc_;
};

}  // namespace

std::string TaskMetrics::Describe() const {
  const char* const name = task.loss == Loss::kBinaryCrossEntropy ? "log loss"
                           : task.loss == Loss::kMeanSquaredError ? "mean squared error"
                                                                  : "loss";
  std::string text = absl::StrFormat("%s %.6f", name, loss);
  if (auc.has_value()) absl::StrAppendFormat(&text, ", AUC %.6f", *auc);
  if (ranking.has_value()) {
    absl::StrAppendFormat(&text, ", recall@1 %.6f, recall@10 %.6f, MRR %.6f", ranking->recall_at_1,
                          ranking->recall_at_10, ranking->mean_reciprocal_rank);
  }
  return absl::StrFormat("%s, on %d rows", text, rows);
}

absl::StatusOr<std::vector<TaskMetrics>> EvaluateTasks(Trainer& trainer, const LabelledInput& input,
                                                       JobObserver& observer) {
  std::vector<MetricSums> sums(trainer.tasks().begin(), trainer.tasks().end());
  const auto add = [&](const Batch& batch) {
    const Examples examples = input.columns().ExamplesOf(batch);
    const absl::StatusOr<Evaluation> result = trainer.Evaluate(examples);
    if (!result.ok()) return input.Explain(result.status(), trainer, batch);
    const absl::Span<const float> scores = result->scores.values<float>();
    const absl::Span<const float> losses = result->losses.values<float>();
    const absl::Span<const float> labels = examples.labels.values<float>();
    const absl::Span<const float> weights = examples.sample_weights.values<float>();
    for (size_t i = 0; i < labels.size(); ++i)
      sums[i % sums.size()].Add(scores[i], losses[i], labels[i], weights.empty() ? 1 : weights[i]);
    observer.OnProgress(
        [&] { return absl::StrFormat("Evaluating: %.0f%%", 100 * batch.fraction_read); });
    return absl::OkStatus();
  };
  LARDER_ASSIGN_OR_RETURN(const std::unique_ptr<BatchSource> source, input.ReadInOrder());
  Steps steps = input.StepsOf(*source);
  LARDER_RETURN_IF_ERROR(
      input.ForEachStep(steps, trainer, observer, [&](const std::vector<Batch>& parts) {
        if (input.IsLeftOut(parts)) return absl::OkStatus();
        for (const Batch& part : parts) LARDER_RETURN_IF_ERROR(add(part));
        return absl::OkStatus();
      }));
  std::vector<TaskMetrics> metrics;
  metrics.reserve(sums.size());
  for (MetricSums& each : sums) metrics.push_back(each.Means());
  if (metrics.front().rows == 0) return input.NoRowsError();
  return metrics;
}

}  // namespace larder
