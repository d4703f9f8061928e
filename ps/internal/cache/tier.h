// One tier of the row cache: the rows of many tables in one kind of memory, device or host, under
// one budget. Each table has an index and memory of its own (see shard_set.h), which grow on
// demand up to the table's quota. The tier sets the quotas.
//
// The tier's clock is the number of misses of ids that had been missed before. It stands still
// during a scan, and races when the hot set changes. As the clock advances, the tier surveys the
// use counts of one shard after another, which also makes the counts fade. After each round of
// surveys it revises the quotas.

#ifndef LARDER_PS_INTERNAL_CACHE_TIER_H_
#define LARDER_PS_INTERNAL_CACHE_TIER_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "base/concurrency/epochs.h"
#include "ps/internal/cache/shard.h"
#include "ps/internal/tier_memory.h"

namespace larder::ps {

class ShardSet;

// Thread-safe. Must outlive its tables.
class Tier {
 public:
  explicit Tier(TierMemory memory) : memory_(memory) {}

  const TierMemory& memory() const { return memory_; }
  Epochs& epochs() { return epochs_; }
  int64_t used() const { return used_; }
  // Running batches may delay shrinking until a later batch.
  void SetBudget(int64_t bytes);

  // Does the surveys, shrinking and freeing that are due, unless another thread is doing so. Call
  // it before each batch. Cheap if nothing is due.
  void Maintain();
  // The same, but waits for the other thread.
  void MaintainNow();

  // The rest is for ShardSet.
  void Attach(ShardSet& table);
  void Detach(ShardSet& table);
  void AdvanceClock(int64_t repeated_misses) {
    survey_credit_ += kRoundsPerTurnover * repeated_misses;
  }
  void ReviseQuotas() { quotas_stale_ = due_ = true; }
  // Adds to the bytes in use. An increase past the budget is refused, and makes the tables that are
  // over their quotas shrink.
  bool Charge(int64_t bytes);
  // Frees a shard that was replaced, once the running batches have ended.
  void Retire(std::unique_ptr<Shard> shard, int64_t bytes);
  // Frees what it can, and returns whether so little is left that another shard may be replaced.
  bool FreeRetired();

 private:
  // How many rounds of surveys pass while the clock advances by the tier's number of slots.
  static constexpr int64_t kRoundsPerTurnover = 4;

  struct Retired {
    uint64_t epoch;
    int64_t bytes;
    std::unique_ptr<Shard> shard;
  };

  void MaintainLocked();
  void Survey();
  void SetQuotas(bool only_if_better);

  const TierMemory memory_;
  Epochs epochs_;
  std::atomic<int64_t> budget_ = 0;
  std::atomic<int64_t> used_ = 0;
  std::atomic<int64_t> survey_credit_ = 0;  // In slots.
  std::atomic<bool> due_ = false;
  std::atomic<bool> quotas_stale_ = false;
  std::atomic<bool> starved_ = false;

  std::mutex mutex_;  // Guards the next two members.
  std::vector<ShardSet*> tables_;
  size_t surveyed_tables_ = 0;
  std::mutex retired_mutex_;
  std::vector<Retired> retired_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_CACHE_TIER_H_
