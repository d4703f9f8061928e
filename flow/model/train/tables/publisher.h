// Publishes the trained rows of stored tables as new generations, and makes the config with which
// the trained model finds those generations.

#ifndef LARDER_FLOW_MODEL_TRAIN_TABLES_PUBLISHER_H_
#define LARDER_FLOW_MODEL_TRAIN_TABLES_PUBLISHER_H_

#include <map>
#include <memory>
#include <optional>
#include <set>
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

// The changes to each table that trains, by the table's name.
using ChangedRecords = std::map<std::string, TrainedRows>;

// Not thread-safe.
class Publisher {
 public:
  // The engine must outlive the result. InvalidArgument if trained rows would be lost, or if they
  // are to be published and have no single place to go to. FailedPrecondition if a new run names a
  // generation whose child would undo later generations.
  static absl::StatusOr<Publisher> Create(const Engine& engine, TableBinding& binding,
                                          absl::Span<const BaseTable> tables,
                                          absl::Span<const WeightReport> weights,
                                          const TrainerOptions& options);

  bool publishes() const { return !publications_.empty(); }
  // The trained model's config, or nullopt if that model needs none.
  const std::optional<ModelConfig>& config() const { return config_; }
  const std::vector<TrainedGeneration>& generations() const { return generations_; }
  // The weights by whose names the config and the published generations refer to the trained model.
  std::set<std::string> TableNames() const;

  // The folder identifies the run, so that the generations that this run published earlier can be
  // told from those of other runs. The last published result is also recorded in the folder.
  void SetCheckpointFolder(const std::string& folder);

  // FailedPrecondition if it is already certain that the store would refuse the trained rows.
  absl::Status CheckCanTrainOn() const;

  // Publishes a child of each generation that has a table that trains, unless the store already has
  // exactly that child. The rows are applied on top of updates that were published during training;
  // see ps::UpdateSpec::rebase. `result` identifies the `trained` model. Fails as ps::Update and
  // CheckNotStuckAtZero do, and with FailedPrecondition if the run's last child was dropped or
  // rolled back.
  absl::Status Publish(ChangedRecords changes, const graph::OnnxModel& trained,
                       const WeightsIdentity& result);

 private:
  // The plan for publishing a child of one generation.
  struct Publication {
    // Which weights the child belongs to. If any weight other than the stored tables trains, only
    // the trained model can use the child (kResult). Otherwise the original model can use it too:
    // the child keeps its parent's owners and adds the trained model (kParentsAndResult), or stays
    // unowned if its parent is unowned and only placeholders read it (kNone), or else belongs to
    // the original and the trained model (kSourceAndResult).
    enum class Owners : uint8_t { kNone, kParentsAndResult, kSourceAndResult, kResult };

    size_t index = 0;  // A position in `generations_`.
    RowOrigin origin;
    std::vector<BaseTable> tables;  // Only the tables that train.
    // The generation's tables that train as dense weights, because the graph reads them whole.
    std::vector<ps::TableSchema> dense_tables;
    Owners owners = Owners::kResult;
  };

  explicit Publisher(const Engine& engine) : engine_(&engine) {}

  absl::Status AddPublication(size_t index, TableBinding& binding,
                              absl::Span<const BaseTable> tables,
                              absl::Span<const WeightReport> weights, bool only_rows_train);
  ModelConfig ConfigOfResult(TableBinding& binding, absl::Span<const BaseTable> tables,
                             const LoadOptions& load) const;
  // Returns the part of the update that is known before training: neither the rows nor the trained
  // model's identity.
  absl::StatusOr<ps::UpdateSpec> EmptyUpdateOf(const Publication& publication) const;
  absl::StatusOr<ps::UpdateSpec> UpdateOf(const Publication& publication,
                                          const ChangedRecords& changes,
                                          const WeightsIdentity& result) const;
  // Makes `update` delete the expired rows of `table`, and returns how many of them are in its
  // base.
  static absl::StatusOr<int64_t> AddDeletes(const Publication& publication,
                                            const ps::UpdateSpec& spec, const BaseTable& table,
                                            std::shared_ptr<ps::RowStore> remaining,
                                            ps::TableChanges& update);
  // The file that holds the digest of the last result that this run published over the generation.
  std::string ReceiptPath(const Publication& publication) const;
  // Fails if the child that this run last published was dropped, because another child would bring
  // the dropped rows back.
  absl::Status CheckLastChildIsKept(const Publication& publication) const;
  absl::StatusOr<ps::Generation> PublishOnce(const Publication& publication,
                                             const ps::UpdateSpec& spec) const;

  const Engine* engine_;
  std::vector<TrainedGeneration> generations_;  // One for each of the binding's origins.
  std::vector<Publication> publications_;
  WeightsIdentity source_;  // The original model's, for kSourceAndResult.
  std::optional<ModelConfig> config_;
  std::string checkpoint_folder_;
};

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_TABLES_PUBLISHER_H_
