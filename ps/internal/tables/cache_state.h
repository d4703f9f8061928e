// The implementation of RowCache: the tiers, memory budgets and background threads that all of the
// cache's tables share.

#ifndef LARDER_PS_INTERNAL_TABLES_CACHE_STATE_H_
#define LARDER_PS_INTERNAL_TABLES_CACHE_STATE_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "absl/status/statusor.h"
#include "base/concurrency/background_thread.h"
#include "base/thread_pool.h"
#include "ps/cache_size.h"
#include "ps/internal/cache/tier.h"
#include "ps/internal/resident/resident_rows.h"
#include "ps/internal/tier_memory.h"

namespace larder::ps {

// Thread-safe.
class CacheState {
 public:
  // The bytes that one table adds to the totals from which the budgets are computed.
  struct Charge {
    int64_t bytes = 0;
    int64_t padded_bytes = 0;  // The table's size in device memory, if resident.
    bool resident = false;
    int64_t admission = 0;  // Which call of Admit added the table.
  };
  struct Limits {
    int64_t device = 0;
    int64_t host = 0;
    int64_t resident = 0;  // The part of `device` that resident tables use.
  };

  // A size that is `auto` takes its value from `automatic`.
  CacheState(TierMemory memory, ThreadPool& pool, CacheSize device_size, CacheSize host_size,
             Limits automatic);

  // Adds the charges of a model's tables to the totals, and resizes the tiers. Clears each charge's
  // `resident` unless there is room.
  void Admit(absl::Span<Charge> charges);
  // Makes a cached table resident once there is room, unless it is withdrawn first.
  void AwaitRoom(Charge& charge, ResidentRows& rows);
  void Withdraw(Charge& charge);
  // Replaces the charge of a cached table whose size has changed.
  void Recharge(Charge before, Charge after);
  // The charge of a table that is not `always_resident`.
  Charge ChargeOf(const TableSchema& schema) const;
  Limits limits() const;

  ThreadPool& pool;
  Tier device_tier;
  Tier host_tier;                         // Unused on a host device.
  std::atomic<int64_t> staged_bytes = 0;  // See StagedRows.
  // Threads on which `prefetcher` reads stores that block on I/O. Created on first use.
  std::optional<ThreadPool> read_threads;
  BackgroundThread prefetcher;
  BackgroundThread loader;  // Copies resident tables into memory.
  BackgroundThread warmer;

 private:
  Limits LimitsLocked() const;
  // There is room for more resident bytes if the budget covers all tables, or if resident tables of
  // about that size have left, as when one version of a model replaces another.
  bool HasRoomFor(int64_t bytes) const;
  void ResizeTiers();

  const CacheSize device_size_;
  const CacheSize host_size_;
  const Limits automatic_;
  mutable std::mutex mutex_;
  int64_t table_bytes_ = 0;
  int64_t padded_bytes_ = 0;
  int64_t resident_bytes_ = 0;
  int64_t most_resident_bytes_ = 0;
  int64_t admissions_ = 0;
  // By admission, the newest first.
  std::map<int64_t, std::map<Charge*, ResidentRows*>, std::greater<>> awaiting_room_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_TABLES_CACHE_STATE_H_
