// One tier of the row cache. It holds the records of many tables in one kind of memory, device or
// host, under one budget. A record is a table row followed by its optimizer state, and each cached
// record occupies a slot. A batch *pins* the slots that it uses, so that they are not evicted.
//
// One mutex guards all metadata, and is released while records are copied. Pin works as follows:
// 1. With the mutex held, it pins the slots of the ids that are cached. For each other id, it takes
//    a free slot or evicts a clean record, and claims the slot by marking it kLoading. If the
//    record to evict is dirty, its slot becomes kWriting and keeps its key.
// 2. Without the mutex, it writes those dirty records back. With the mutex, it then frees their
//    slots and claims those slots too. If the write failed, the records are dirty again.
// 3. Without the mutex, it loads the claimed slots, and loads the ids that got no slot into scratch
//    space. With the mutex, it then marks the slots kReady, or kEmpty after a failure.
// 4. It waits for pinned slots that another batch is loading or writing, and loads the slots that
//    the other batch left kEmpty.
// A batch waits only when it is not loading or writing any slot itself, so batches cannot deadlock.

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
#include "ps/internal/cache/budget.h"
#include "ps/internal/cache/tier_batch.h"
#include "ps/internal/tier_memory.h"
#include "ps/store/row_store.h"

namespace larder::ps {

// Thread-safe, with two rules for callers: nothing else uses an id while it is written, and nothing
// else uses a table while it is flushed, discarded or detached. Every `pool` may be null.
class Tier {
 public:
  explicit Tier(TierMemory memory) : memory_(memory), budget_(memory) {}

  const TierMemory& memory() const { return memory_; }
  int64_t used() const;
  int64_t UsedBy(const TierTable& table) const;
  // Rows that are dirty or in use may delay shrinking until a later batch.
  void SetBudget(int64_t bytes);

  // ResourceExhausted past 65,536 tables.
  absl::Status Attach(TierTable& table);
  // Discards the table's records. Does nothing if it is not attached.
  void Detach(TierTable& table);

  // Fills in the requests' addresses, which stay valid until Unpin. For kRead and kUpdate it also
  // lists each part's unknown ids, which are not an error here. After a failure nothing is pinned.
  absl::Status Pin(absl::Span<const PinRequest> requests, Intent intent, ThreadPool* pool,
                   TierBatch& batch);
  void Unpin(ThreadPool* pool, TierBatch& batch);
  // Unpins slots that were changed in place, and marks them dirty. The caller must save any changed
  // records in scratch space itself.
  void UnpinAsDirty(ThreadPool* pool, TierBatch& batch);

  // Copies records to the host, for kRead or kUpdate. A row that got a substitute is not `found`.
  absl::Status Read(TierTable& table, absl::Span<RowRef> rows, Intent intent, ThreadPool* pool,
                    TierBatch& batch);

  // Replaces the records of distinct ids. Each record goes into a slot, which becomes dirty, or to
  // `table.below` if there is no room. After a failure the records may hold anything, until the
  // call is repeated and succeeds.
  absl::Status Write(TierTable& table, absl::Span<const RowRef> rows, TierBatch& batch);

  // Writes the table's dirty records to `table.below`, and keeps them cached as clean records.
  absl::Status Flush(TierTable& table, TierBatch& batch);

  // These discard cached records, even dirty ones: all of the table's, only its substitutes, or
  // only the records of `ids`. The `ids` enter the ghost queue, so they go straight to the main
  // queue when they are loaded again.
  void Discard(TierTable& table);
  void DiscardSubstitutes(TierTable& table);
  void Discard(TierTable& table, absl::Span<const int64_t> ids);

 private:
  using Lock = std::unique_lock<std::mutex>;

  // Batches take priority over prefetches. A prefetch claims its slots table by table, and between
  // tables calls YieldToBatch to let in a batch that waits in LockWithPriority. Otherwise that
  // batch could not start until the prefetch for a later batch had claimed all its slots.
  Lock LockWithPriority();
  void YieldToBatch(Lock& lock);

  absl::Status PinRows(TierTable& table, absl::Span<const RowRef> rows, Intent intent,
                       ThreadPool* pool, TierBatch& batch);
  absl::Status LoadPlaced(Lock& lock, Intent intent, ThreadPool* pool, TierBatch& batch);
  absl::Status AwaitOthers(Lock& lock, Intent intent, ThreadPool* pool, TierBatch& batch);
  void Place(BatchPart& part, Intent intent, TierBatch& batch);
  void PlaceInFreedSlots(BatchPart& part, Intent intent);
  // Frees a slot that the eviction policy has released. A dirty slot is instead added to
  // `batch->outgoing`, to be written back first.
  void Evict(Slab& slab, uint32_t slot, TierBatch* batch);
  void Maintain(TierBatch* batch);
  // Discards the table's slots for which `chosen` is true. `left` refers to a counter that falls as
  // those slots are freed, and the search stops when it reaches 0.
  void DiscardIf(TierTable& table, const int64_t& left,
                 absl::FunctionRef<bool(const CacheSlot&)> chosen);
  absl::Status WriteBack(Lock& lock, ThreadPool* pool, TierBatch& batch, bool evict);
  void SettleClaims(TierBatch& batch, CacheSlot::State state);

  const TierMemory memory_;
  mutable std::mutex mutex_;
  std::condition_variable settled_;  // Signalled when a slot stops being busy.
  std::atomic<int> waiting_ = 0;     // Threads that wait in LockWithPriority.
  int64_t admissions_ = 0;
  std::condition_variable admitted_;
  Budget budget_;
  std::vector<TierTable*> tables_;  // By number; null where one has left.
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_CACHE_TIER_H_
