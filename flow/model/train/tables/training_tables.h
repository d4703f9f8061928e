// The embedding tables of a model that is being trained. This class adds gradient updates and
// checkpoints to CachedTables. The tables that train are writable, over an overlay (see overlay.h),
// and the frozen tables are read-only.

#ifndef LARDER_FLOW_MODEL_TRAIN_TABLES_TRAINING_TABLES_H_
#define LARDER_FLOW_MODEL_TRAIN_TABLES_TRAINING_TABLES_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/graph/gradient/ports.pb.h"
#include "flow/model/engine.h"
#include "flow/model/model.h"
#include "flow/model/tables/cached_tables.h"
#include "flow/model/train/tables/base_tables.h"
#include "flow/model/train/tables/overlay.h"
#include "flow/model/train/tables/updated_rows.h"
#include "flow/model/train/tables/vocabulary.h"
#include "flow/program/executor/lookups/row_source.h"
#include "flow/program/program.pb.h"
#include "ps/embeddings.h"

namespace larder::train {

// Not thread-safe.
class TrainingTables {
 public:
  // The engine must outlive the result. Fails as OpenRocksDbTables does.
  static absl::StatusOr<std::unique_ptr<TrainingTables>> Open(const Engine& engine,
                                                              std::vector<BaseTable> bases,
                                                              const ps::Optimizer& optimizer,
                                                              const std::string& folder,
                                                              const std::string& fingerprint);
  ~TrainingTables();

  // Returns a source for the lookups of a program whose tables are among these tables. The source
  // lives as long as this object.
  program::RowSource& SourceFor(const program::Program& program) {
    return served_.NewSource(program);
  }

  // Applies the tables' gradients among the outputs of the step program, which ran once for each
  // of a step's `parts`. Then admits and expires ids; see vocabulary.h. Fails, with nothing
  // changed, as Embeddings::ApplyGradients and CheckNotStuckAtZero do.
  absl::Status Update(const graph::TrainingPorts& ports,
                      absl::Span<const std::vector<Tensor>> parts, const ps::GradientScale& scale);

  // Admits and expires the last step's ids, if Update could not. Call it before reading rows.
  absl::Status FinishStep();

  // See the methods of ps::Embeddings with the same names.
  bool has_checkpoint() const { return overlay_->has_checkpoint(); }
  absl::Status Checkpoint(std::string_view blob);
  absl::StatusOr<std::string> Restore();

  // Whether any table has taken a step, in this run or as of the overlay's last flush.
  bool has_steps() const {
    for (size_t i = 0; i < trained_->size(); ++i) {
      if (trained_->table(i).steps() > 0) return true;
    }
    return false;
  }

  // Writes the changed rows from the row cache to the overlay. Call it before Streams or Changes.
  absl::Status WriteBack();
  // The rows of every table except the placeholders, by name. This object must outlive the streams,
  // which may run at once.
  std::map<std::string, WeightStream> Streams() const;
  // The tables that train, by name.
  std::map<std::string, TrainedRows> Changes() const;

  bool GainFromPrefetch() const { return served_.GainFromPrefetch(); }
  std::vector<TableReport> Reports() const { return served_.Reports(); }

 private:
  struct Entry {
    BaseTable base;
    size_t index = 0;  // For a table that trains, its position in `overlay_` and `trained_`.
    std::unique_ptr<Vocabulary> vocabulary;  // Null unless the table's config needs one.
  };

  TrainingTables(const Engine& engine, const ps::Optimizer& optimizer);

  absl::Status MakeCurrent() const { return engine_.rows().context().MakeCurrent(); }
  // Fills `lookups_` with the gradients for one table.
  absl::Status PrepareUpdate(Entry& entry, const graph::TrainingPorts& ports,
                             absl::Span<const std::vector<Tensor>> parts);
  absl::Status CheckTablesLearn();

  const Engine& engine_;
  const ps::Optimizer optimizer_;
  std::shared_ptr<Overlay> overlay_;
  std::unique_ptr<ps::Embeddings> trained_;
  std::map<std::string, Entry> entries_;
  // These two follow the order of `trained_`.
  std::vector<Entry*> trained_entries_;
  std::vector<std::vector<UpdatedRows>> lookups_;
  // The vocabularies that have yet to commit the last step, and why.
  std::vector<Vocabulary*> uncommitted_;
  absl::Status commit_failure_;
  CachedTables served_;  // Points into `trained_`, so it is declared later.
};

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_TABLES_TRAINING_TABLES_H_
