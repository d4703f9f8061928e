// What becomes of the tables that came from a store: their changed rows are published, and the
// trained model gets a config that leads it to the right ones.

#ifndef LARDER_FLOW_MODEL_TRAIN_TABLES_PUBLISHER_H_
#define LARDER_FLOW_MODEL_TRAIN_TABLES_PUBLISHER_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/model/config/config.h"
#include "flow/model/engine.h"
#include "flow/model/import_tables.h"
#include "flow/model/tables/row_origin.h"
#include "flow/model/tables/table_binding.h"
#include "flow/model/train/tables/base_tables.h"
#include "flow/model/train/trainer.h"
#include "ps/store/update.h"

namespace larder::train {

// By the names of the tables that train, their changed records.
using ChangedRecords = std::map<std::string, std::shared_ptr<ps::RowStore>>;

// Not thread-safe.
class Publisher {
 public:
  // The engine outlives the result. InvalidArgument if trained rows would be lost, or if they are
  // to be published and have no single place to go to. FailedPrecondition if a new run names a
  // generation whose child would undo later ones.
  static absl::StatusOr<Publisher> Create(const Engine& engine, TableBinding& binding,
                                          absl::Span<const BaseTable> tables,
                                          absl::Span<const WeightReport> weights,
                                          const TrainerOptions& options);

  bool publishes() const { return !branches_.empty(); }
  // For the trained model. Empty if it needs none.
  const std::optional<ModelConfig>& config() const { return config_; }
  const std::vector<TrainedGeneration>& generations() const { return generations_; }

  // Tells this run's earlier children from those of other runs. The last of them is recorded there.
  void SetCheckpointFolder(const std::string& folder);

  // FailedPrecondition if it is already certain that the store would refuse the trained rows.
  absl::Status CheckCanTrainOn() const;

  // Publishes a child of each generation that trains, unless the store has that very child already.
  // The rows go on top of updates that were published meanwhile, as ps::UpdateSpec::rebase says.
  // `result` is the trained model. Fails as ps::Update does, and with FailedPrecondition if the
  // run's last child was dropped or rolled back.
  absl::Status Publish(const ChangedRecords& changes, const WeightsIdentity& result);

 private:
  // A generation that gets a child.
  struct Branch {
    enum class Owners : uint8_t { kNone, kParentsAndResult, kSourceAndResult, kResult };

    size_t index = 0;  // Among the generations.
    RowOrigin origin;
    std::vector<BaseTable> tables;  // Those that train.
    Owners owners = Owners::kResult;
  };

  explicit Publisher(const Engine& engine) : engine_(&engine) {}

  absl::Status AddBranch(size_t index, TableBinding& binding, absl::Span<const BaseTable> tables,
                         bool only_rows_train);
  ModelConfig ConfigOfResult(TableBinding& binding, absl::Span<const BaseTable> tables,
                             const LoadOptions& load) const;
  // As much of the branch's update as is known before training: no rows, and not the result.
  absl::StatusOr<ps::UpdateSpec> EmptyUpdateOf(const Branch& branch) const;
  absl::StatusOr<ps::UpdateSpec> UpdateOf(const Branch& branch, const ChangedRecords& changes,
                                          const WeightsIdentity& result) const;
  // The file that holds the digest of the last result that the run published in the branch.
  std::string ReceiptPath(const Branch& branch) const;
  // Any further child would bring the rows of a dropped one back.
  absl::Status CheckLastChildIsKept(const Branch& branch) const;
  absl::StatusOr<ps::Generation> PublishOnce(const Branch& branch,
                                             const ps::UpdateSpec& spec) const;

  const Engine* engine_;
  std::vector<TrainedGeneration> generations_;  // One for each of the binding's origins.
  std::vector<Branch> branches_;
  WeightsIdentity source_;  // Only for kSourceAndResult.
  std::optional<ModelConfig> config_;
  std::string checkpoint_folder_;
};

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_TABLES_PUBLISHER_H_
