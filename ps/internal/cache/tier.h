// One level of the cache: records of many tables in one kind of memory, under one budget.
//
// One mutex guards all bookkeeping, and records move while it is released:
//   1. Locked: pin the slots of ids that have one. For the others take a free slot or evict a clean
//      one, and claim it as kLoading. A dirty victim becomes kWriting and keeps its key.
//   2. Unlocked: write the dirty victims back. Locked: free them and claim them too; after a
//      failure they are dirty again.
//   3. Unlocked: load the claimed slots, and scratch space for the ids that got none. Locked: the
//      slots become kReady, or after a failure kEmpty.
//   4. Wait for pinned slots that another batch had busy, and load those that it left kEmpty.
// A batch waits only when it has no slot busy itself, so batches cannot deadlock.

#ifndef LARDER_PS_INTERNAL_CACHE_TIER_H_
#define LARDER_PS_INTERNAL_CACHE_TIER_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/thread_pool.h"
#include "ps/internal/cache/batch.h"
#include "ps/internal/cache/budget.h"
#include "ps/internal/memory.h"
#include "ps/store/row_store.h"

namespace larder::ps {

// Thread-safe, with two rules for callers: nothing else uses an id while it is written, and nothing
// else uses a table while it is flushed, discarded or detached. Every `pool` may be null.
class Tier {
 public:
  explicit Tier(Memory memory) : memory_(memory), budget_(memory) {}

  const Memory& memory() const { return memory_; }
  int64_t used() const;
  int64_t UsedBy(const TierTable& table) const;
  // Rows that are dirty or in use may delay shrinking until a later batch.
  void SetBudget(int64_t bytes);

  // ResourceExhausted past 65,536 tables.
  absl::Status Attach(TierTable& table);
  // Discards the table's records. Does nothing if it is not attached.
  void Detach(TierTable& table);

  // Fills in the requests' addresses, which hold until Unpin, and for kRead and kUpdate the parts'
  // unknown ids, which are no failure here. After a failure nothing is pinned.
  absl::Status Pin(absl::Span<const Request> requests, Intent intent, ThreadPool* pool,
                   Batch& batch);
  void Unpin(ThreadPool* pool, Batch& batch);
  // For slots that were changed in place. The caller sees to the records in scratch space.
  void UnpinAsDirty(ThreadPool* pool, Batch& batch);

  // Copies records to the host, for kRead or kUpdate. Substitutes are not `found`.
  absl::Status Read(TierTable& table, absl::Span<RowRef> rows, Intent intent, ThreadPool* pool,
                    Batch& batch);

  // Replaces records with distinct ids: in a dirty slot, or below if there is no room. After a
  // failure they may be in any state, until the call is repeated with success.
  absl::Status Write(TierTable& table, absl::Span<const RowRef> rows, Batch& batch);

  // Writes the table's dirty records below, and keeps them as clean ones.
  absl::Status Flush(TierTable& table, Batch& batch);

  // These forget records, dirty or not: all of the table's, its substitutes, or those with some
  // ids. The last kind skip probation when they come back.
  void Discard(TierTable& table);
  void DiscardSubstitutes(TierTable& table);
  void Discard(TierTable& table, absl::Span<const int64_t> ids);

 private:
  using Lock = std::unique_lock<std::mutex>;

  // A prefetch claims its slots table by table, and in between gives way to a waiting batch, which
  // would otherwise start only after the batch behind it had been planned.
  Lock LockBeforePrefetch();
  void GiveWay(Lock& lock);

  absl::Status PinRows(TierTable& table, absl::Span<const RowRef> rows, Intent intent,
                       ThreadPool* pool, Batch& batch);
  absl::Status LoadPlaced(Lock& lock, Intent intent, ThreadPool* pool, Batch& batch);
  absl::Status AwaitOthers(Lock& lock, Intent intent, ThreadPool* pool, Batch& batch);
  void Place(Part& part, Intent intent, Batch& batch);
  void PlaceInFreedSlots(Part& part, Intent intent);
  // Frees a slot that the policy gave up, or if it is dirty adds it to the batch's outgoing ones.
  void Evict(Shelf& shelf, uint32_t slot, Batch* batch);
  void Maintain(Batch* batch);
  // Goes through the table's slots for as long as `left`, a count that freeing them lowers, is not
  // 0.
  void DiscardIf(TierTable& table, const int64_t& left,
                 absl::FunctionRef<bool(const Slot&)> chosen);
  absl::Status WriteBack(Lock& lock, ThreadPool* pool, Batch& batch, bool evict);
  void SettleClaims(Batch& batch, Slot::State state);

  const Memory memory_;
  mutable std::mutex mutex_;
  std::condition_variable settled_;  // A slot is no longer busy.
  std::atomic<int> waiting_ = 0;     // In LockBeforePrefetch.
  int64_t admissions_ = 0;
  std::condition_variable admitted_;
  Budget budget_;
  std::vector<TierTable*> tables_;  // By number; null where one has left.
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_CACHE_TIER_H_
