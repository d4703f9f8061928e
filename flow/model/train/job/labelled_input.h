// A file or folder of labelled rows, which training reads once for each epoch.

#ifndef LARDER_FLOW_MODEL_TRAIN_JOB_LABELLED_INPUT_H_
#define LARDER_FLOW_MODEL_TRAIN_JOB_LABELLED_INPUT_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "flow/io/batches/batch.h"
#include "flow/io/batches/open.h"
#include "flow/model/report/job_observer.h"
#include "flow/model/train/job/shuffle.h"
#include "flow/model/train/trainer.h"

namespace larder {

inline constexpr int64_t kDefaultTrainingBatchSize = 256;

struct ReadingOptions {
  std::string label;
  // By default, the size that the model was exported for, else kDefaultTrainingBatchSize.
  std::optional<int64_t> batch_size;
  // As in SourceOptions.
  std::vector<std::string> columns;
  ColumnBindings bindings;
  std::optional<ShuffleOptions> shuffle;
};

struct Survey {
  // Of the files' identities, sizes and times.
  std::string stamp;
  // Of the numbers that they give.
  std::string digest;
  int64_t rows = 0;
};

// The last input of each batch is its labels, as float32[rows].
class LabelledInput {
 public:
  // Checks that there is a column or a file for each input and for the label. Standard input and
  // pipes are first copied to a file without a name in $TMPDIR.
  static absl::StatusOr<LabelledInput> Open(const std::string& path, const Signature& model,
                                            Loss loss, const ReadingOptions& options);

  const std::vector<std::string>& files() const { return files_; }
  const std::string& stamp() const { return stamp_; }
  Loss loss() const { return loss_; }
  int64_t batch_size() const { return *reading_.batch_size; }
  // Whether the model takes only batches of that size.
  bool needs_full_batches() const { return needs_full_batches_; }

  // Reads and checks every row. InvalidArgument if there is none to train on.
  absl::StatusOr<Survey> TakeSurvey(JobObserver& observer) const;

  // Names the first feature that is nan or infinite. Some models fill those in, so it only serves
  // to explain a step that has failed.
  absl::Status CheckFinite(const Batch& batch) const;

  // DataLoss if a file has changed since Open.
  absl::Status CheckUnchanged() const;

  absl::StatusOr<std::unique_ptr<BatchSource>> ReadInOrder() const;
  // The same batches whenever it is asked for that epoch.
  absl::StatusOr<std::unique_ptr<BatchSource>> ReadEpoch(int64_t epoch) const;

  // Adds the file, and the line or row that `failure` blames.
  absl::Status Locate(const absl::Status& failure, const Batch& batch) const;

 private:
  LabelledInput() = default;

  absl::Status OpenLocation(const std::string& path);
  absl::Status AddLabel(const std::string& name);
  absl::StatusOr<std::string> TakeStamp() const;

  // What messages call the input.
  std::string name_;
  // Of standard input or a pipe, if `location_` leads to that.
  FileDescriptor copy_;
  Location location_;
  Signature signature_;  // With the labels as the files have them.
  Loss loss_ = Loss::kBinaryCrossEntropy;
  SourceOptions reading_;
  std::optional<ShuffleOptions> shuffle_;
  bool needs_full_batches_ = false;
  std::vector<std::string> files_;
  std::string stamp_;
};

Examples ExamplesOf(const Batch& batch);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TRAIN_JOB_LABELLED_INPUT_H_
