// The state of one batch of lookups in a cache tier: the slots it has pinned and the rows it must
// fetch.

#ifndef LARDER_PS_INTERNAL_CACHE_TIER_BATCH_H_
#define LARDER_PS_INTERNAL_CACHE_TIER_BATCH_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "ps/internal/cache/budget.h"
#include "ps/internal/cache/slab.h"
#include "ps/internal/record_copier.h"
#include "ps/internal/tier_memory.h"
#include "ps/store/row_store.h"

namespace larder::ps {

// A tier's state for one table.
struct TierTable {
  Slab& slab() const { return account->slab; }
  void SetUnknown(CacheSlot& slot, bool unknown);

  // The store from which misses are read and to which dirty records are written. Its Read fills
  // even the rows that it does not find.
  RowStore* below = nullptr;
  bool refuses_unknown_ids = false;
  // Null unless the table is attached to the tier. All rows of an unattached table pass through
  // scratch space.
  SlabAccount* account = nullptr;
  uint16_t number = 0;
  int64_t slots = 0;
  int64_t unknown_slots = 0;
  std::atomic<int64_t> evictions = 0;
};

// A list of one table's ids for Tier::Pin to pin.
struct PinRequest {
  TierTable* table = nullptr;
  absl::Span<const int64_t> ids;
  std::optional<int64_t> padding_id;
  // Receives each id's address, or kNoRow.
  int64_t* addresses = nullptr;
};

// Why a batch pins its rows.
enum class Intent : uint8_t {
  kRead,
  // As kRead, but for rows that were just read, so it does not count as another use.
  kUpdate,
  kPrefetch,   // Skips rows that get no slot, and does not wait for other batches' loads.
  kOverwrite,  // Nothing is loaded, and rows that get no slot have the address 0.
};

// The part of a batch that concerns one table. Different parts touch different slots, so they can
// be processed in parallel.
struct BatchPart {
  struct Miss {
    int64_t id = 0;
    int64_t* address = nullptr;
  };
  // A distinct id among the misses.
  struct MissedRow {
    int64_t id = 0;
    std::byte* address = nullptr;
    uint32_t repeats = 0;
    bool ghost_hit = false;  // The id was in the slab's ghost queue.
    bool needs_load = true;
    bool in_scratch = false;
    bool unknown = false;  // Set only for a row in scratch space.
  };

  void Reset(TierTable* new_table);

  // Pins the slots of the cached ids, and lists the other ids in `misses` and `missed_rows`, sorted
  // by id.
  void Probe(Intent intent);
  // Pins a slot that already holds a requested id, and returns the slot's address.
  std::byte* PinPresent(uint32_t number, Intent intent);
  // Gives each miss the address of its MissedRow, and fills `loads`.
  void Resolve();
  // Marks the `loads` that were not found as unknown, and empties the list.
  void NoteUnknownLoads();
  // Fills `unknown_ids`, once all rows are loaded. Costs nothing if the table has no unknown id in
  // the tier or in this batch.
  void ListUnknownIds(Intent intent);
  void Unpin();

  TierTable* table = nullptr;
  std::vector<PinRequest> requests;
  std::vector<Miss> misses;
  std::vector<MissedRow> missed_rows;
  std::vector<uint32_t> pinned;   // Once for each pin.
  std::vector<uint32_t> claimed;  // Slots that this batch is loading.
  std::vector<uint32_t> unready;  // Pinned slots that were not kReady.
  std::vector<RowRef> loads;
  std::vector<int64_t> unknown_ids;  // Once for each occurrence, in no order.
  int64_t lookups = 0;
  int64_t loaded = 0;

 private:
  void ProbeBlock(absl::Span<const int64_t> ids, std::optional<int64_t> padding_id,
                  int64_t* addresses, Intent intent);

  bool unknown_in_scratch_ = false;
};

// A batch is reused from call to call, so that it keeps its lists and buffers. Not thread-safe.
class TierBatch {
 public:
  // A dirty slot on its way to the store.
  struct Outgoing {
    TierTable* table = nullptr;
    uint32_t slot = 0;
    RowRef row;
  };

  explicit TierBatch(TierMemory memory) : copier(memory), memory_(memory), scratch_(memory) {}

  // Groups the requests by table.
  void Start(absl::Span<const PinRequest> requests);
  absl::Span<BatchPart> parts() { return {parts_.data(), part_count_}; }
  // The table's unknown ids, sorted. Empty if the batch has no part for the table.
  absl::Span<const int64_t> SortedUnknownIds(const TierTable& table);

  // Runs `task` for each part, on `pool` if there is one and the batch is large.
  void ForEachPart(ThreadPool* pool, absl::FunctionRef<void(BatchPart&)> task);

  // Gives scratch space to the missed rows that got no slot.
  absl::Status AssignScratch();
  // Reads each part's `loads`, and sets each row's `found`. A failure empties the `loads`.
  absl::Status Load(ThreadPool* pool);
  // Writes `outgoing` to the tables' stores.
  absl::Status SaveOutgoing(ThreadPool* pool);

  RecordCopier copier;
  std::vector<Outgoing> outgoing;
  // Temporary lists, for a caller that starts from records rather than from a list of ids.
  std::vector<int64_t> ids;
  std::vector<int64_t> addresses;
  std::vector<RowRef> rows;

 private:
  TierMemory memory_;
  ScratchSpace scratch_;
  std::vector<BatchPart> parts_;
  size_t part_count_ = 0;
  size_t id_count_ = 0;
  std::vector<Transfer> transfers_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_CACHE_TIER_BATCH_H_
