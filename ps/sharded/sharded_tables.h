// ShardedTables is TrainableTables for several workers. Each rank keeps one shard of every table
// (ps/trainable/shard.h) behind its own cache and in its own run of the folder, and any rank can
// look up and train any id. A lookup takes up to three collectives however many tables it reads, a
// backward pass three, and a step two.
//
// The ranks' gradients are averaged, and each owner adds them in the order of the ranks. So a run
// repeats bit for bit, and equals one process's run on the joined batch, apart from rounding.

#ifndef LARDER_PS_SHARDED_SHARDED_TABLES_H_
#define LARDER_PS_SHARDED_SHARDED_TABLES_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/device.h"
#include "ps/sharded/channel.h"
#include "ps/sharded/routes.h"
#include "ps/trainable/trainable_tables.h"

namespace larder::ps {

class ShardedLookup;

// The methods mean what those of TrainableTables do. Unless a comment says otherwise they are
// collective: all ranks must call them in the same order, and a call that fails on one rank fails
// on all, as Channel describes. Thread-safe, but only one thread can keep that order.
//
// A call that fails changes no row, with one exception. If a rank's disk fails in Step or Assign,
// other ranks may have changed their rows. Until Load has replaced all tables, every later call
// that needs rows is then FailedPrecondition.
class ShardedTables : public std::enable_shared_from_this<ShardedTables> {
 public:
  // All ranks give the same descriptions, of whole tables, except that rank 0's seeds count. The
  // options are each rank's own.
  static absl::StatusOr<std::shared_ptr<ShardedTables>> Create(std::vector<TableDescription> tables,
                                                               TrainableOptions options,
                                                               std::shared_ptr<Channel> channel);

  ~ShardedTables();

  // This rank's part, for its descriptions and statistics, UseOptimizer and Close, and as a source
  // for Load. None of these is collective.
  const std::shared_ptr<TrainableTables>& shards() const { return shards_; }
  const Channel& channel() const { return *channel_; }

  // Each rank has its own lookups, or none.
  absl::Status LookUp(absl::Span<const TableLookup> lookups,
                      absl::Span<const absl::Span<float>> results);

  // Each rank has its own rows, or none. If several ranks set an id, the highest rank's row counts.
  absl::Status Assign(size_t table, absl::Span<const int64_t> ids, absl::Span<const float> rows);

  // Every rank gets those of the whole table.
  absl::StatusOr<std::vector<int64_t>> WrittenIds(size_t table);
  absl::StatusOr<TrainableTables::Gradient> CopyGradient(size_t table);

  // Adds the mean of the ranks' gradients. All ranks name the same `tables`, and each gives
  // gradients for any of them. Returns the norm of each named table's whole gradient, or nothing
  // for a table to which no rank added.
  absl::StatusOr<std::vector<std::optional<double>>> AddGradients(
      absl::Span<const size_t> tables, absl::Span<const ResultGradient> gradients);

  // These are not collective, but AddGradients and Step are FailedPrecondition unless all ranks did
  // the same.
  void ScaleGradient(size_t table, float factor);
  void ClearGradient(size_t table);

  absl::Status Step(absl::Span<const size_t> tables, const Optimizer& optimizer,
                    double rate_decay = 0);

  // Returns the same bytes on all ranks, once all shards are saved. They load at any number of
  // ranks, and into TrainableTables. Without a folder, they hold all ranks' written rows.
  absl::StatusOr<std::string> Save(size_t table);

  // Each rank picks its rows from the sources, and all ranks replace their tables or none does.
  // Saved bytes, weights and whole tables must be the same on all ranks. If bytes come from another
  // number of ranks, each rank reads all their checkpoints. A whole table, given as Other, takes on
  // the seed of its target.
  absl::Status Load(absl::Span<const TrainableTables::Source> sources);

  // Rank 0 can work alone, between Lead and EndLead, while the other ranks are in Follow. It may
  // then call LookUp, Save and Rows on the tables that Follow was given, and other collective
  // methods are FailedPrecondition. Follow returns the `outcome`, or the channel's error.
  static absl::Status Lead(Channel& channel);
  static absl::Status EndLead(Channel& channel, const absl::StatusOr<std::string>& outcome);
  static absl::StatusOr<std::string> Follow(Channel& channel,
                                            absl::Span<ShardedTables* const> tables);

  // The whole table, which can only be scanned. Both need rank 0 to lead.
  absl::StatusOr<std::shared_ptr<RowStore>> Rows(size_t table);

 private:
  class JoinedRows;
  struct Order;
  // What a leader asks its followers to do.
  enum class Task : uint8_t { kEnd, kLookUp, kSave, kCount, kScan };

  ShardedTables(absl::Span<const TableDescription> tables, std::shared_ptr<TrainableTables> shards,
                std::shared_ptr<Channel> channel, std::shared_ptr<ThreadPool> pool, Device cpu);

  // Describes a call, for Channel::Send.
  std::string CallOn(std::string_view what, absl::Span<const size_t> tables) const;
  // Starts a collective call. A leader can only make a call for which it has a task.
  absl::StatusOr<std::unique_lock<std::mutex>> Begin(std::optional<Task> task = std::nullopt,
                                                     size_t table = 0);
  // Ends a call in which each rank has tried to change its rows.
  absl::Status EndChange(std::string_view call, const absl::Status& own);
  absl::Status ComposeGradients(absl::Span<const ResultGradient> gradients);
  absl::Status AddReceivedGradients(Channel::Messages messages);
  // The ids of the slots that each rank gives.
  absl::StatusOr<std::vector<int64_t>> GatherIds(std::string_view call,
                                                 const absl::StatusOr<std::vector<int64_t>>& slots);
  absl::StatusOr<int64_t> CountRows(size_t table);
  absl::Status Scan(size_t table, RowStore::Visit visit);
  absl::Status Obey(const Order& order);

  const std::shared_ptr<TrainableTables> shards_;
  const std::shared_ptr<Channel> channel_;
  const std::shared_ptr<ThreadPool> pool_;
  const std::vector<TableSchema> wholes_;
  const int64_t number_;
  // The channel's lock guards the rest.
  Routes routes_;
  std::unique_ptr<ShardedLookup> lookup_;
  std::vector<GradientSums> sums_;  // Of one backward pass on this rank.
  std::vector<double> norms_;       // Of the whole gradients, as this rank has scaled them.
  absl::Status diverged_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_SHARDED_SHARDED_TABLES_H_
