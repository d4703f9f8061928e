// TrainableTables holds embedding tables for a framework that computes the rest of the model
// itself, such as PyTorch. The tables share one cache in host memory, collect gradients over any
// number of backward passes, and can be saved beside the framework's weights.
//
//   tables->UseOptimizer(0, {adagrad.kind});
//   LARDER_RETURN_IF_ERROR(tables->LookUp({lookup}, {result}));
//   LARDER_RETURN_IF_ERROR(tables->AddGradients({{lookup, result_gradient, width}}));
//   LARDER_RETURN_IF_ERROR(tables->Step({0}, adagrad));
//   tables->ClearGradient(0);
//
// Every row exists from the start, with the values that its description gives it, and only the rows
// that have been written take space on disk. New tables never see what other tables left in their
// folder: saved rows come back only through Load.
//
// A table may be one shard of a larger table (shard.h). Its methods then take and give slots in
// place of ids, and Load picks the shard's rows from each source. ps/sharded joins such shards.

#ifndef LARDER_PS_TRAINABLE_TRAINABLE_TABLES_H_
#define LARDER_PS_TRAINABLE_TRAINABLE_TABLES_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/thread_pool.h"
#include "ps/cache_size.h"
#include "ps/optimizer.h"
#include "ps/store/row_store.h"
#include "ps/table.h"
#include "ps/trainable/description.h"
#include "ps/trainable/table_lookup.h"

namespace larder::ps {

class WorkingTables;
struct Replacement;

struct TrainableOptions {
  // Covers all tables' rows and optimizer state. A keyed table has no size to take a percentage of.
  CacheSize cache;
  // Where written rows and checkpoints go. Any number of tables and processes may share a folder.
  // If empty, the rows go to a temporary folder.
  std::string folder;
  // Required.
  std::shared_ptr<ThreadPool> pool;
  // If set, long copies ask it often, and are Cancelled once it returns true.
  std::function<bool()> interrupted;
  // How many workers on this machine share the memory that an automatic cache takes.
  int workers_on_machine = 1;
};

// Thread-safe: calls take turns. A table's index must be below size(). Errors name the table, and a
// call that fails changes no row. Each method also passes on the errors of the disk.
class TrainableTables {
 public:
  // What Load can put in a table's place.
  struct Saved {
    std::string_view bytes;  // From Save. For a sharded table, all shards' bytes in order.
  };
  struct Weights {
    absl::Span<const float> rows;  // All of a dense table's. They get a new optimizer state.
  };
  struct Other {
    TrainableTables* tables = nullptr;  // Not these tables. Nothing may change them meanwhile.
    size_t table = 0;                   // A whole table, or the same shard.
    std::optional<uint64_t> seed;       // Replaces the seed of its initial rows.
  };
  using Source = std::variant<std::monostate, Saved, Weights, Other>;

  // The sums of a table's gradients, by id.
  struct Gradient {
    std::vector<int64_t> ids;
    std::vector<float> rows;
  };

  // Takes the same time for any number of rows. InvalidArgument for a bad description or option.
  static absl::StatusOr<std::unique_ptr<TrainableTables>> Create(
      std::vector<TableDescription> tables, TrainableOptions options);

  ~TrainableTables();

  size_t size() const { return gradients_.size(); }
  TableDescription Describe(size_t table) const;
  // Counted since the last Load or change of optimizer.
  TableStats stats(size_t table) const;
  bool resident(size_t table) const;

  // Writes each lookup's rows to its result. OutOfRange, with the id and its position, for an id
  // outside a dense table; InvalidArgument as for EmbeddingTable::Pool.
  absl::Status LookUp(absl::Span<const TableLookup> lookups,
                      absl::Span<const absl::Span<float>> results);

  // See EmbeddingTable::Assign.
  absl::Status Assign(size_t table, absl::Span<const int64_t> ids, absl::Span<const float> rows);

  // Returns a read-only store of the table's current rows, without optimizer state. Its scan gives
  // every row of a dense table, and the rows of a keyed table that have been written, which
  // `schema().rows` counts. The store may outlive this object. Do not change the table while
  // reading the store.
  absl::StatusOr<std::shared_ptr<RowStore>> Rows(size_t table);

  // The same for just the records that have been written, with their optimizer state.
  absl::StatusOr<std::shared_ptr<RowStore>> WrittenRecords(size_t table);

  // The ids of the rows that Rows scans, in no order.
  absl::StatusOr<std::vector<int64_t>> WrittenIds(size_t table);

  // Each table has one gradient, which grows until it is cleared. It takes memory for each distinct
  // id, outside the cache's budget. AddGradients fails as AddRowGradients does.
  absl::Status AddGradients(absl::Span<const ResultGradient> gradients);
  void ScaleGradient(size_t table, float factor);
  void ClearGradient(size_t table);
  double GradientNorm(size_t table);
  Gradient CopyGradient(size_t table) const;

  // Gives the table the state that an optimizer needs. A table that has taken steps with that kind
  // of optimizer keeps its state and step count, unless `restart` is set. Otherwise the written
  // rows are copied once, at the next use of the tables.
  void UseOptimizer(size_t table, const OptimizerState& state, bool restart = false);

  // Applies the gradients of these distinct tables, and keeps the gradients. The rate of a table's
  // step n, counted from 0, is divided by 1 + n * `rate_decay`. With a decay, only tables that have
  // taken equally many steps change atomically. Fails as Embeddings::ApplyGradients does.
  absl::Status Step(absl::Span<const size_t> tables, const Optimizer& optimizer,
                    double rate_decay = 0);

  // Steps the tables of several objects side by side. Only each object's step is atomic.
  struct Selection {
    TrainableTables* owner = nullptr;
    std::vector<size_t> tables;
  };
  static absl::Status StepEach(absl::Span<const Selection> selections, const Optimizer& optimizer,
                               double rate_decay = 0);

  // Returns bytes from which Load restores the table's rows, optimizer state and step count
  // exactly. With a folder, they name a durable checkpoint of all the tables, which stays until
  // RemoveCheckpoints removes it. Saves with no change between them share a checkpoint. Without a
  // folder, the bytes hold the table's written rows themselves.
  absl::StatusOr<std::string> Save(size_t table);

  // Replaces each table with its source, or keeps the table if the source is empty. A checkpoint is
  // looked for in this object's folder, and then where it was made. If it is in this folder, has
  // just these tables and is not the base of other open tables, no row is copied. InvalidArgument
  // if a source has another shape; NotFound if a checkpoint is gone; DataLoss for damaged bytes.
  //
  // If set, `confirm` is called when nothing else can fail, and may still fail the call. It must
  // not use the tables.
  using Confirm = std::function<absl::Status()>;
  absl::Status Load(absl::Span<const Source> sources, const Confirm& confirm = nullptr);

  // Frees the memory, and removes the rows that are in no checkpoint. Later calls that need rows
  // are FailedPrecondition.
  void Close();

 private:
  struct Cache;

  TrainableTables(std::vector<TableDescription> tables, TrainableOptions options);

  // The caller of the methods below holds the mutex.

  absl::Status CheckOpen() const;
  TableDescription DescribeLocked(size_t table) const;
  // Makes sure that `working_` exists and has the optimizer state that `restarts_` asks for.
  absl::Status PrepareFiles();
  absl::Status PrepareCache();
  // Prepares the cache, and notes that rows are about to change.
  absl::Status PrepareChange();
  absl::Status WriteBack();
  absl::StatusOr<Replacement> Current(size_t table);
  absl::StatusOr<Replacement> Resolve(size_t table, const Source& source);
  // These make the files for Install. TryLinking gives null if the rows must be copied instead.
  absl::StatusOr<std::shared_ptr<WorkingTables>> TryLinking(
      absl::Span<const Replacement> replacements);
  absl::StatusOr<std::shared_ptr<WorkingTables>> Copy(absl::Span<const Replacement> replacements);
  void Install(std::shared_ptr<WorkingTables> working, absl::Span<const Replacement> replacements);
  void DropCache();

  const TrainableOptions options_;
  mutable std::mutex mutex_;  // Guards the rest.
  std::vector<TableDescription> tables_;
  // The new state of each table whose optimizer is to start over.
  std::vector<std::optional<OptimizerState>> restarts_;
  std::vector<GradientSums> gradients_;
  std::shared_ptr<WorkingTables> working_;
  std::unique_ptr<Cache> cache_;
  std::string checkpoint_;  // Set while the tables equal this checkpoint.
  bool closed_ = false;
};

// Removes the checkpoints in `folder` that no group of `keep` names, and returns their number. A
// group is the results of TrainableTables::Save for one model. NotFound, with nothing removed, if a
// group names no checkpoint that is in the folder.
absl::StatusOr<int64_t> RemoveCheckpoints(const std::string& folder,
                                          absl::Span<const std::vector<std::string_view>> keep);

}  // namespace larder::ps

#endif  // LARDER_PS_TRAINABLE_TRAINABLE_TABLES_H_
