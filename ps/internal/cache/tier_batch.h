// Finds the address of every row that a batch of lookups needs from one cache tier. There are four
// passes, each of which is shared among the threads:
// 1. Ranges of ids are probed. Each range sorts its misses into its table's partitions, by id.
// 2. Each partition finds its distinct misses, and gives each a slot or scratch space.
// 3. The missed rows are read.
// 4. Each partition makes its new slots visible to other batches.
// A batch never waits for another batch. If two batches miss the same row, both read it.

#ifndef LARDER_PS_INTERNAL_CACHE_TIER_BATCH_H_
#define LARDER_PS_INTERNAL_CACHE_TIER_BATCH_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/concurrency/epochs.h"
#include "base/numbers/distinct_ids.h"
#include "base/thread_pool.h"
#include "ps/internal/cache/tier_table.h"
#include "ps/internal/record_copier.h"
#include "ps/internal/tier_memory.h"

namespace larder::ps {

// Keeps its lists and buffers from one batch to the next. Not thread-safe.
class TierBatch {
 public:
  struct Request {
    TierTable* table = nullptr;
    absl::Span<const int64_t> ids;
    std::optional<int64_t> padding_id;
    int64_t* addresses = nullptr;  // Receives each id's address, or kNoRow.
  };
  enum class Intent : uint8_t {
    kRead,
    // The records will be changed in place. They were just read, so this is not another use, and
    // missed rows go to scratch space.
    kUpdate,
  };
  // What the batch found in one table.
  struct Outcome {
    TierTable* table = nullptr;
    int64_t lookups = 0;
    int64_t fetched = 0;
    std::vector<IdPosition> unknown;  // Each occurrence of an id that the store lacks, in no order.
  };

  explicit TierBatch(Tier& tier) : tier_(tier), copier_(tier.memory()) {}

  // The addresses stay valid until Release, which must follow whatever the result. Unknown ids are
  // not an error here. `pool` may be null.
  absl::Status Resolve(absl::Span<const Request> requests, Intent intent, ThreadPool* pool);
  void Release();

  // After Resolve: an outcome for each table, in the order of the tables' first requests.
  absl::Span<const Outcome> outcomes() const { return {outcomes_.data(), table_count_}; }
  // After Resolve: calls `visit` with each distinct row that was fetched for an outcome.
  void ForEachFetched(size_t outcome, absl::FunctionRef<void(const RowRef&)> visit) const;

  // Copies records to the host. A row that got a substitute is not `found`.
  absl::Status Read(TierTable& table, absl::Span<RowRef> rows, Intent intent, ThreadPool* pool);

  RecordCopier& copier() { return copier_; }

 private:
  struct Range {
    Request request;
    size_t outcome = 0;
    int64_t padding = 0;
    std::vector<std::vector<IdPosition>> misses;  // By partition.
    std::vector<IdPosition> unknown;
  };
  struct Partition {
    explicit Partition(TierMemory memory) : scratch(memory) {}

    size_t outcome = 0;
    size_t number = 0;  // Within its table.
    size_t miss_count = 0;
    DistinctIds distinct;
    Incoming incoming;
    ScratchSpace scratch;
    absl::Status status;
    std::vector<IdPosition> unknown;
  };
  // How one table's work is divided.
  struct Division {
    size_t partitions = 0;
    std::vector<size_t> ranges;
  };

  // Returns the number of ids.
  size_t Divide(absl::Span<const Request> requests, size_t threads);
  absl::Status Fetch(Intent intent, ThreadPool* pool);
  absl::Status Place(Partition& partition, Intent intent);
  void Finish(Partition& partition, bool loaded);
  // Calls `visit` with each of the partition's misses.
  template <typename Visit>
  void ForEachMiss(const Partition& partition, const Visit& visit);

  Tier& tier_;
  RecordCopier copier_;
  Epochs::Guard epoch_;
  bool updating_ = false;
  // Only the first so many elements of each list are in use. The others keep their memory.
  size_t table_count_ = 0;
  size_t range_count_ = 0;
  size_t partition_count_ = 0;
  std::vector<Outcome> outcomes_;
  std::vector<Division> divisions_;
  std::vector<Range> ranges_;
  std::deque<Partition> partitions_;
  std::vector<Transfer> transfers_;
  std::vector<int64_t> ids_;
  std::vector<int64_t> addresses_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_CACHE_TIER_BATCH_H_
