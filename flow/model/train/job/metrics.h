// Sums up how well a model does on each task, over the batches of an evaluation.

#ifndef LARDER_FLOW_MODEL_TRAIN_JOB_METRICS_H_
#define LARDER_FLOW_MODEL_TRAIN_JOB_METRICS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/model/report/job_observer.h"
#include "flow/model/train/job/labelled_input.h"
#include "flow/model/train/trainer.h"

namespace larder {

// A plain value. Each row counts as much as its sample weight, and the figures are NaN if all of
// those weights are 0.
struct TaskMetrics {
  // Under a softmax loss, how the right candidates rank.
  struct Ranking {
    double recall_at_1 = 0;
    double recall_at_10 = 0;
    double mean_reciprocal_rank = 0;
  };

  // As in "log loss 0.412345, AUC 0.801234, on 1000 rows".
  std::string Describe() const;

  TaskReport task;
  int64_t rows = 0;
  double loss = 0;
  // Set if the labels are 0 and 1, and both occur.
  std::optional<double> auc;
  std::optional<Ranking> ranking;
};

// Reads `input` once, and returns the metrics of each of the trainer's tasks. Fails as
// LabelledInput::ForEachStep and Trainer::Evaluate do, with the line of a row that is to blame.
absl::StatusOr<std::vector<TaskMetrics>> EvaluateTasks(Trainer& trainer, const LabelledInput& input,
                                                       JobObserver& observer);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TRAIN_JOB_METRICS_H_
