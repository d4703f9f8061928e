// The input of a training job: a table, or a folder of .npy files, with a label for each row.
// It is read in batches, once for each epoch, and optionally shuffled.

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

// How a training job reads its input.
struct ReadingOptions {
  // The name of the column, or of the .npy file without its extension, that holds the labels.
  std::string label;
  // By default, the size that the model was exported for, else kDefaultTrainingBatchSize.
  std::optional<int64_t> batch_size;
  // A checkpoint records these as they are written here.
  ColumnFlags columns;
  // If unset, every epoch reads the rows in the order of the file.
  std::optional<ShuffleOptions> shuffle;
};

// The result of one pass over an input. A resumed run compares it with the first run's.
struct InputSummary {
  // A hash of the files' inodes, sizes and modification times.
  std::string stamp;
  // A hash of the tensors that were read from the files.
  std::string digest;
  int64_t rows = 0;
};

// The last input of each batch is its labels, as float32[rows]. This object must outlive the
// sources that it returns. The const methods are thread-safe.
class LabelledInput {
 public:
  // Checks that there is a column or a file for each input and for the label. Standard input and
  // pipes are first copied to a file without a name in $TMPDIR.
  static absl::StatusOr<LabelledInput> Open(const Paths& paths, const Signature& model, Loss loss,
                                            const ReadingOptions& options);

  const std::string& name() const { return info_.name; }
  const std::vector<std::string>& files() const { return files_; }
  const std::string& stamp() const { return stamp_; }
  Loss loss() const { return loss_; }
  int64_t batch_size() const { return *reading_.batch_size; }
  // Whether the model takes only batches of that size.
  bool needs_full_batches() const { return needs_full_batches_; }

  // Reads and checks every row, and counts the filled cells. InvalidArgument if there is no row to
  // train on.
  absl::StatusOr<InputSummary> Summarize(JobObserver& observer,
                                         std::shared_ptr<FillCounts> filled) const;

  // InvalidArgument, naming the first feature that is NaN or infinite. Some models replace such
  // values, so call it only to explain a step that has failed.
  absl::Status CheckFinite(const Batch& batch) const;

  // DataLoss if a file has changed since Open.
  absl::Status CheckUnchanged() const;

  absl::StatusOr<std::unique_ptr<BatchSource>> ReadInOrder(
      std::shared_ptr<FillCounts> filled = nullptr) const;
  // Gives the same batches whenever it is called for the same epoch.
  absl::StatusOr<std::unique_ptr<BatchSource>> ReadEpoch(int64_t epoch) const;

  // Returns `failure` with the file's name, and the line or row that `failure` blames.
  absl::Status Locate(const absl::Status& failure, const Batch& batch) const;

 private:
  LabelledInput() = default;

  absl::Status OpenLocation(const Paths& paths);
  absl::Status AddLabel(const std::string& name);
  absl::StatusOr<std::string> TakeStamp() const;

  SourceInfo info_;
  // The temporary copies of standard input and of pipes, to which `location_` then leads.
  std::vector<FileDescriptor> copies_;
  Location location_;
  Signature signature_;  // With the labels as the files have them.
  Loss loss_ = Loss::kBinaryCrossEntropy;
  SourceOptions reading_;
  std::optional<ShuffleOptions> shuffle_;
  bool needs_full_batches_ = false;
  std::vector<std::string> files_;
  std::string stamp_;
};

// Splits a batch into inputs and labels. The batch must outlive the result.
Examples ExamplesOf(const Batch& batch);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TRAIN_JOB_LABELLED_INPUT_H_
