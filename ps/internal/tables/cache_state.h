// What the tables of one RowCache share.

#ifndef LARDER_PS_INTERNAL_TABLES_CACHE_STATE_H_
#define LARDER_PS_INTERNAL_TABLES_CACHE_STATE_H_

#include <cstdint>
#include <mutex>
#include <optional>

#include "absl/status/statusor.h"
#include "base/reader_writer_lock.h"
#include "base/thread_pool.h"
#include "ps/cache_size.h"
#include "ps/internal/cache/batch.h"
#include "ps/internal/cache/tier.h"
#include "ps/internal/memory.h"
#include "ps/internal/worker.h"

namespace larder::ps {

// Thread-safe.
class CacheState {
 public:
  // What a table counts for in the budgets.
  struct Charge {
    int64_t bytes = 0;
    int64_t padded_bytes = 0;  // What it takes if it is resident.
    bool resident = false;
  };
  struct Limits {
    int64_t device = 0;
    int64_t host = 0;
    int64_t resident = 0;  // The part of the device's that resident tables have taken.
  };

  // `auto` stands for `automatic`'s figures.
  CacheState(Memory memory, ThreadPool& pool, CacheSize device_size, CacheSize host_size,
             Limits automatic);

  // Enters the charges of a model's tables into the budgets, and resizes the tiers. Clears each
  // `resident` unless the device's budget covers all tables.
  void Admit(absl::Span<Charge> charges);
  void Withdraw(Charge charge);
  // For a table that is not resident.
  void Recharge(Charge before, Charge after);
  // What a table counts for, unless it is pinned.
  Charge ChargeOf(const TableSchema& schema) const;
  Limits limits() const;

  ThreadPool& pool;
  Tier device_tier;
  Tier host_tier;        // Unused on a host device.
  Batch prefetch_batch;  // The prefetcher's.
  // The prefetcher's too, for stores whose reads wait. Made on first use.
  std::optional<ThreadPool> read_threads;
  // The prefetcher shares it for each batch. Replacing stores takes it exclusively.
  ReaderWriterLock prefetch_lock;
  Worker prefetcher;
  Worker loader;  // Of resident tables.

 private:
  Limits LimitsLocked() const;
  void ResizeTiers();

  const CacheSize device_size_;
  const CacheSize host_size_;
  const Limits automatic_;
  mutable std::mutex mutex_;
  int64_t table_bytes_ = 0;
  int64_t padded_bytes_ = 0;
  int64_t resident_bytes_ = 0;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_TABLES_CACHE_STATE_H_
