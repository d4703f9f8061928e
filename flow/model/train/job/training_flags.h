// What larder-train takes as flags and larder.Trainer as keyword arguments, and the settings of a
// job that they stand for.

#ifndef LARDER_FLOW_MODEL_TRAIN_JOB_TRAINING_FLAGS_H_
#define LARDER_FLOW_MODEL_TRAIN_JOB_TRAINING_FLAGS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "flow/model/train/job/labelled_input.h"
#include "flow/model/train/trainer.h"

namespace larder {

// A plain value. docs/reference/training.md describes each member, as the flag of that name.
struct TrainingFlags {
  // Sets the members of both results that these flags decide. InvalidArgument, naming the flag, for
  // a value that cannot be parsed, or a list that does not fit the number of tasks.
  absl::Status Parse(TrainerOptions& trainer, ReadingOptions& reading) const;

  std::vector<std::string> label;
  std::vector<std::string> loss;
  std::vector<std::string> task_weights;
  std::vector<std::string> task_outputs;
  std::vector<std::string> sample_weight;
  std::string optimizer = "adam";
  std::string table_optimizer;
  std::optional<double> learning_rate;
  std::optional<double> table_learning_rate;
  double weight_decay = 0;
  std::optional<double> clip_norm;
  std::optional<int64_t> batch_size;
  bool shuffle = true;
  uint64_t seed = 0;
  std::string shuffle_buffer = "32MiB";
  std::vector<std::string> trainable;
  std::vector<std::string> padding_rows;
  std::string scoring_model;
  bool publish = false;
};

// The settings that a resumed run must repeat, as text, by the names of their flags.
using RunSettings = std::map<std::string, std::string>;

// The reverse of Parse, for a trainer that was created with `options`. Checkpoints store these
// names and values.
RunSettings SettingsOf(const Trainer& trainer, const TrainerOptions& options,
                       const ReadingOptions& reading);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TRAIN_JOB_TRAINING_FLAGS_H_
