// The input of a training job: a table, or a folder of .npy files, with labels for each row.
// It is read in batches, once for each epoch, and optionally shuffled.

#ifndef LARDER_FLOW_MODEL_TRAIN_JOB_LABELLED_INPUT_H_
#define LARDER_FLOW_MODEL_TRAIN_JOB_LABELLED_INPUT_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/file.h"
#include "flow/io/batches/batch.h"
#include "flow/io/batches/columns/table_input.h"
#include "flow/io/batches/open.h"
#include "flow/model/report/job_observer.h"
#include "flow/model/train/job/label_columns.h"
#include "flow/model/train/job/shuffle.h"
#include "flow/model/train/job/steps.h"
#include "flow/model/train/trainer.h"

namespace larder {

inline constexpr int64_t kDefaultTrainingBatchSize = 256;

// How a training job reads its input.
struct ReadingOptions {
  // For each task, the name of the column, or of the .npy file without its extension, that holds
  // its labels and its sample weights. See LabelColumns::Create.
  std::vector<std::string> labels;
  std::vector<std::string> sample_weights;
  // By default, the size that the model was exported for, else kDefaultTrainingBatchSize.
  std::optional<int64_t> batch_size;
  // A checkpoint records these as they are written here.
  ColumnFlags columns;
  // If unset, every epoch reads the rows in the order of the file.
  std::optional<ShuffleOptions> shuffle;
};

int64_t BatchSizeOf(const Signature& model, const ReadingOptions& options);

// Checks that the trainer's model can take batches from a file, and finds the further columns.
absl::StatusOr<LabelColumns> ColumnsFor(const Trainer& trainer, const ReadingOptions& options);

// The result of one pass over an input. A resumed run compares it with the first run's.
struct InputSummary {
  // A hash of the files' inodes, sizes and modification times.
  std::string stamp;
  // A hash of the tensors that were read from the files.
  std::string digest;
  int64_t rows = 0;
};

// Its batches have the signature of columns(). This object must outlive the sources that it
// returns. Not thread-safe.
class LabelledInput {
 public:
  // Checks that there is a column or a file for each input and each label. Standard input and
  // pipes are first copied to a file without a name in $TMPDIR.
  static absl::StatusOr<LabelledInput> Open(const Paths& paths, const Trainer& trainer,
                                            const ReadingOptions& options);
  // An input that can be read only once. The columns are bound as `binding` says, and not as
  // `options.columns` does.
  static absl::StatusOr<LabelledInput> OfTable(ArrowTable table, const Trainer& trainer,
                                               const ReadingOptions& options,
                                               SourceOptions binding);

  const std::string& name() const { return info_.name; }
  const std::vector<std::string>& files() const { return files_; }
  const std::string& stamp() const { return stamp_; }
  const LabelColumns& columns() const { return columns_; }
  int64_t batch_size() const { return *reading_.batch_size; }
  // Whether the model takes only batches of that size.
  bool needs_full_batches() const { return needs_full_batches_; }
  bool IsLeftOut(const std::vector<Batch>& step) const {
    return needs_full_batches_ && RowsIn(step) != batch_size();
  }
  absl::Status NoRowsError() const;

  // Reads and checks every row, and counts the filled cells. InvalidArgument if there is no row to
  // train on, or if the sequences' lengths differ and the trainer needs whole batches.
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

  // `source` is from ReadInOrder or ReadEpoch.
  Steps StepsOf(BatchSource& source) const {
    return {source, columns_.signature(), batch_size(), /*regroups=*/!needs_full_batches_};
  }
  // Calls `visit` with the parts of each step, while the next step's table rows are fetched.
  // Cancelled if the observer asks to stop.
  absl::Status ForEachStep(Steps& steps, Trainer& trainer, JobObserver& observer,
                           absl::FunctionRef<absl::Status(const std::vector<Batch>&)> visit) const;

  // Returns the trainer's `failure` on a batch with the file's name, and the line or row to blame.
  absl::Status Explain(const absl::Status& failure, Trainer& trainer, const Batch& batch) const;

 private:
  LabelledInput(const Trainer& trainer, LabelColumns columns, const ReadingOptions& options,
                SourceOptions binding);

  absl::Status Locate(const absl::Status& failure, const Batch& batch) const;
  absl::Status OpenLocation(const Paths& paths);
  absl::Status FindFiles();
  absl::StatusOr<std::string> TakeStamp() const;

  SourceInfo info_;
  // The temporary copies of standard input and of pipes, to which `location_` then leads.
  std::vector<FileDescriptor> copies_;
  Location location_;
  // Set, until it is read, for an input that has no location.
  mutable std::unique_ptr<BatchSource> unread_;
  LabelColumns columns_;
  Signature signature_;  // With the labels as the files have them.
  std::vector<TaskReport> tasks_;
  bool needs_equal_lengths_ = false;
  SourceOptions reading_;
  std::optional<ShuffleOptions> shuffle_;
  bool needs_full_batches_ = false;
  std::vector<std::string> files_;
  std::string stamp_;
};

// Cancelled if the observer asks to stop.
absl::Status CheckNotInterrupted(JobObserver& observer);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TRAIN_JOB_LABELLED_INPUT_H_
