// Decides which ids of a keyed table have a row while the table trains: it admits the ids that have
// been seen often enough, and expires those that have not been seen for long.
// docs/reference/config.md states the rules.
//
// Each id's count and last step are a record in a table of the overlay, and a StepLog tells which
// ids to examine when their time is up. Every decision therefore depends only on the steps so far,
// and never on a cache or on when a checkpoint was taken.
//
// The base table's rows count as seen before the first step. By the time they expire, every id seen
// since has been trained and has its row in the overlay, so the base is hidden as a whole.

#ifndef LARDER_FLOW_MODEL_TRAIN_TABLES_VOCABULARY_H_
#define LARDER_FLOW_MODEL_TRAIN_TABLES_VOCABULARY_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/numbers/distinct_ids.h"
#include "flow/model/train/tables/base_tables.h"
#include "flow/model/train/tables/overlay.h"
#include "flow/model/train/tables/step_log.h"
#include "flow/model/train/tables/updated_rows.h"
#include "ps/embeddings.h"

namespace larder::train {

// Errors are those of the overlay and the row cache. Not thread-safe.
class Vocabulary {
 public:
  // For a table whose rows do not expire, an id's count is forgotten after this many steps without
  // the id. Results depend on it, so it must not change.
  static constexpr int64_t kStepsToKeepCounts = 10'000;

  // The tables that the overlay needs for the vocabulary of `base`. Empty if it needs no
  // vocabulary.
  static std::vector<ps::TableSchema> TablesFor(const BaseTable& base);

  // `table` is the position of `base` in the overlay and in `trained`, and `own_tables` that of the
  // first of TablesFor(base). The arguments must outlive this object.
  Vocabulary(const BaseTable& base, Overlay& overlay, ps::Embeddings& trained, size_t table,
             size_t own_tables);

  // Call it after the tables were opened or restored, before any lookup.
  void Resume();

  // Counts the ids of the coming step, and removes from `lookups` those that learn nothing in it.
  // Nothing else changes until Commit.
  absl::Status Plan(absl::Span<UpdatedRows> lookups);

  // Once the table has taken that step, saves the counts, starts the admitted ids' rows and deletes
  // the expired ones. After a failure, repeat the call before the table is used.
  absl::Status Commit();

  bool base_has_expired() const { return expires() && rows().steps() >= horizon_; }

 private:
  // Checkpoints store this struct.
  struct Usage {
    int64_t count = 0;  // It stops at `threshold_`, where the id has a row.
    int64_t last_step = 0;
  };

  ps::EmbeddingTable& rows() const { return trained_.table(table_); }
  bool expires() const { return config_.expire_after_steps > 0; }
  bool HasRow(const Usage& usage) const { return usage.count >= threshold_; }
  bool IsPermanent(int64_t id) const;

  // An id without a record gets zeros.
  absl::StatusOr<std::vector<Usage>> ReadUsage(absl::Span<const int64_t> ids) const;
  // Gives a full count to those of the ids without a record that the base has.
  absl::Status CountBaseRows(absl::Span<const int64_t> ids, absl::Span<Usage> usage) const;
  absl::Status StartRows();
  // Forgets the ids that were last seen in this step.
  absl::Status Expire(int64_t step);

  const TableConfig& config_;
  Overlay& overlay_;
  ps::Embeddings& trained_;
  const size_t table_;
  const size_t usage_table_;
  StepLog log_;
  const int64_t threshold_;
  const int64_t horizon_;  // For how many steps an unseen id is remembered.
  // The padding and substitute ids, which are neither counted nor expired.
  std::vector<int64_t> permanent_ids_;

  // The plan for one step.
  DistinctIds seen_;
  std::vector<Usage> usage_;         // For each of `seen_`.
  std::vector<ps::RowRef> changed_;  // These point into `usage_`.
  std::vector<int64_t> logged_ids_;
  std::vector<int64_t> started_ids_;
};

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_TABLES_VOCABULARY_H_
