// Makes the decisions of a training run before any checkpoint or result is written: which weights
// train, the compiled programs, the tables' starting rows, and where trained rows will be
// published.

#ifndef LARDER_FLOW_MODEL_TRAIN_PLAN_H_
#define LARDER_FLOW_MODEL_TRAIN_PLAN_H_

#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/graph/gradient/compile_training.h"
#include "flow/model/engine.h"
#include "flow/model/train/tables/base_tables.h"
#include "flow/model/train/tables/publisher.h"
#include "flow/model/train/trainer.h"
#include "flow/model/train/weights/source_model.h"

namespace larder::train {

struct TrainingPlan {
  // The weights whose values in the trained model may differ from those in the original file.
  std::set<std::string> ChangingWeights() const;

  std::vector<TaskReport> tasks;
  bool needs_whole_batches = false;
  std::vector<WeightReport> weights;
  graph::TrainingPrograms programs;
  std::vector<BaseTable> tables;
  Signature signature;
  std::string identity;
};

// Changes `source` by separating the parameters that the exporter merged. The engine must outlive
// the result. Fails as Trainer::Create does.
absl::StatusOr<std::pair<TrainingPlan, Publisher>> MakeTrainingPlan(const Engine& engine,
                                                                    SourceModel& source,
                                                                    const TrainerOptions& options,
                                                                    LoadReport& report);

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_PLAN_H_
