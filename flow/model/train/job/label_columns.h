// The columns that training reads besides the model's inputs: each task's labels and sample
// weights. They are read as further inputs, and joined into the matrices that a Trainer takes.

#ifndef LARDER_FLOW_MODEL_TRAIN_JOB_LABEL_COLUMNS_H_
#define LARDER_FLOW_MODEL_TRAIN_JOB_LABEL_COLUMNS_H_

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/io/batches/batch.h"
#include "flow/model/train/examples.h"
#include "flow/signature.h"

namespace larder {

// Immutable, and so thread-safe.
class LabelColumns {
 public:
  // `labels` and `sample_weights` each have a column's name for every task, or none at all. An
  // empty name stands for labels of 0, or for weights of 1. InvalidArgument if a label is an input
  // of the model, which would give the answer away, or if a task that needs labels has none.
  static absl::StatusOr<LabelColumns> Create(const Signature& model,
                                             absl::Span<const TaskReport> tasks,
                                             absl::Span<const std::string> labels,
                                             absl::Span<const std::string> sample_weights);

  // The model's inputs, and then each further column as float32[rows].
  const Signature& signature() const { return signature_; }
  size_t model_inputs() const { return model_inputs_; }
  // For each further column, the flag that named it.
  const std::map<std::string, std::string>& flags() const { return flags_; }

  // Converts the further columns of `source`, which may hold any type of number, to float32[rows].
  std::unique_ptr<BatchSource> AsFloats(std::unique_ptr<BatchSource> source) const;

  // The batch must have signature(), and must outlive the result.
  Examples ExamplesOf(const Batch& batch) const;

 private:
  // For each task, a position among the inputs.
  using Positions = std::vector<std::optional<size_t>>;

  LabelColumns() = default;

  absl::StatusOr<Positions> Add(absl::Span<const std::string> names, const std::string& flag,
                                size_t tasks);

  Signature signature_;
  size_t model_inputs_ = 0;
  std::map<std::string, std::string> flags_;
  Positions labels_;
  Positions sample_weights_;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TRAIN_JOB_LABEL_COLUMNS_H_
