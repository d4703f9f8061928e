// The embedding tables of a model that is loaded for scoring. This class adds to CachedTables the
// ability to move a live model from one generation to another.

#ifndef LARDER_FLOW_MODEL_TABLES_TABLES_H_
#define LARDER_FLOW_MODEL_TABLES_TABLES_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/concurrency/reader_writer_lock.h"
#include "flow/model/engine.h"
#include "flow/model/model.h"
#include "flow/model/tables/bound_table.h"
#include "flow/model/tables/cached_tables.h"
#include "flow/model/tables/table_binding.h"
#include "flow/program/executor/lookups/row_source.h"
#include "flow/program/program.pb.h"

namespace larder {

// Thread-safe. The engine must outlive this object.
//
// Each batch reads one generation from each origin, because a batch holds `generation_lock_` shared
// and a move holds it exclusively. A move opens the new stores and lists the changed ids before it
// takes the lock, so that batches wait as little as possible.
class ModelTables {
 public:
  using GenerationLock = ReaderWriterLock::Guard;

  // Fails as TableBinding::Bind does.
  static absl::StatusOr<std::unique_ptr<ModelTables>> Open(const Engine& engine,
                                                           const program::Program& program,
                                                           std::unique_ptr<TableBinding> binding,
                                                           bool follows_updates);

  const ModelConfig& config() const { return binding_->config(); }

  // The sources of rows for a program's lookups, one for each device of the engine's group.
  const std::vector<program::RowSource*>& sources() const { return sources_; }

  // If false, a prefetch would only cost time.
  bool GainFromPrefetch() const { return tables_.GainFromPrefetch(); }

  // The names of the model's keyed tables.
  const std::vector<std::string>& keyed_tables() const { return keyed_tables_; }

  // Keeps the tables at their present generations until the result is destroyed. Writes the
  // generations' numbers to `numbers`, unless that is null.
  absl::StatusOr<GenerationLock> BeginBatch(std::vector<int64_t>* numbers) const;

  // See Model's Refresh, CollectHotIds, Warm, Generations and Tables.
  absl::StatusOr<bool> Refresh();
  HotIds CollectHotIds() const { return tables_.CollectHotIds(); }
  int64_t Warm(const HotIds& ids) const { return tables_.Warm(ids); }
  std::vector<GenerationReport> Generations() const;
  std::vector<TableReport> Reports() const;

  // Refreshes a model that follows updates. Returns false if the model must be loaded again to get
  // the generations that a fresh load would choose.
  bool CatchUp();

 private:
  struct PendingMove;

  ModelTables(const Engine& engine, std::unique_ptr<TableBinding> binding, bool follows_updates);

  GenerationLock LockGenerations() const;

  absl::StatusOr<std::vector<ps::Generation>> ChooseGenerations();
  absl::StatusOr<bool> MoveTo(const std::vector<ps::Generation>& generations);
  absl::Status Prepare(int origin, const ps::Generation& next, PendingMove& move) const;
  absl::Status Commit(const std::vector<ps::Generation>& generations, PendingMove& move);
  void FailRunsIfDropped();

  const Engine& engine_;
  const std::unique_ptr<TableBinding> binding_;
  const bool follows_updates_;
  std::vector<std::string> keyed_tables_;
  CachedTables tables_;  // In the program's order.
  std::vector<program::RowSource*> sources_;

  // Locked in this order.
  std::mutex refresh_mutex_;
  mutable ReaderWriterLock generation_lock_;
  absl::Status failure_;            // If not OK, every batch fails with it.
  bool generations_mixed_ = false;  // Whether the caches may hold rows of two generations.
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TABLES_TABLES_H_
