// One call's business with a tier.

#ifndef LARDER_PS_INTERNAL_CACHE_BATCH_H_
#define LARDER_PS_INTERNAL_CACHE_BATCH_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "ps/internal/cache/budget.h"
#include "ps/internal/cache/shelf.h"
#include "ps/internal/memory.h"
#include "ps/internal/mover.h"
#include "ps/store/row_store.h"

namespace larder::ps {

// A table as a tier sees it.
struct TierTable {
  Shelf& shelf() const { return account->shelf; }
  void SetUnknown(Slot& slot, bool unknown);

  // Where misses come from and dirty records go. It fills even the rows that it does not find.
  RowStore* below = nullptr;
  bool refuses_unknown_ids = false;
  // Null unless attached. The rows of a table that is not all pass through scratch space.
  Account* account = nullptr;
  uint16_t number = 0;
  int64_t slots = 0;
  int64_t unknown_slots = 0;
  std::atomic<int64_t> evictions = 0;
};

struct Request {
  TierTable* table = nullptr;
  absl::Span<const int64_t> ids;
  std::optional<int64_t> padding_id;
  // Receives each id's address, or kNoRow.
  int64_t* addresses = nullptr;
};

enum class Intent : uint8_t {
  kRead,
  kUpdate,     // As kRead, for rows that were just read, so that it says nothing new about them.
  kPrefetch,   // Rows that get no slot are left alone, and no one else's load is awaited.
  kOverwrite,  // Nothing is loaded, and rows that get no slot have the address 0.
};

// One table's share of a batch. Different parts touch different slots, so they can work at once.
struct Part {
  struct Miss {
    int64_t id = 0;
    int64_t* address = nullptr;
  };
  // A distinct id among the misses.
  struct Want {
    int64_t id = 0;
    std::byte* address = nullptr;
    uint32_t repeats = 0;
    bool recalled = false;  // By the shelf's history.
    bool needs_load = true;
    bool in_scratch = false;
    bool unknown = false;  // Only kept for scratch space.
  };

  void Reset(TierTable* new_table);

  // Pins the slots of the ids that have one, and lists the others in `misses` and `wants`, by id.
  void Probe(Intent intent);
  // Pins a slot that holds a wanted id already, and returns its address.
  std::byte* PinPresent(uint32_t number, Intent intent);
  // Gives the misses their wants' addresses, and lists the `loads`.
  void Resolve();
  // Marks the `loads` that were not found as unknown, and empties the list.
  void NoteUnknownLoads();
  // Fills `unknown_ids`, once all rows are in place. Free for a table that has met none.
  void ListUnknownIds(Intent intent);
  void Unpin();

  TierTable* table = nullptr;
  std::vector<Request> requests;
  std::vector<Miss> misses;
  std::vector<Want> wants;
  std::vector<uint32_t> pinned;   // Once for each pin.
  std::vector<uint32_t> claimed;  // Slots that this batch is loading.
  std::vector<uint32_t> unready;  // Pinned slots that were not kReady.
  std::vector<RowRef> loads;
  std::vector<int64_t> unknown_ids;  // Once for each lookup, in no order.
  int64_t lookups = 0;
  int64_t loaded = 0;

 private:
  void ProbeBlock(absl::Span<const int64_t> ids, std::optional<int64_t> padding_id,
                  int64_t* addresses, Intent intent);

  bool unknown_in_scratch_ = false;
};

// Its lists and buffers are kept from call to call. Not thread-safe.
class Batch {
 public:
  // A dirty slot on its way to the store.
  struct Outgoing {
    TierTable* table = nullptr;
    uint32_t slot = 0;
    RowRef row;
  };

  explicit Batch(Memory memory) : mover(memory), memory_(memory), scratch_(memory) {}

  // Groups the requests by table.
  void Start(absl::Span<const Request> requests);
  absl::Span<Part> parts() { return {parts_.data(), part_count_}; }
  // The table's unknown ids, sorted. Empty if it has no part.
  absl::Span<const int64_t> SortedUnknownIds(const TierTable& table);

  // Runs `task` for each part, on `pool` if there is one and the batch is large.
  void ForEachPart(ThreadPool* pool, absl::FunctionRef<void(Part&)> task);

  // Gives scratch space to the wants that have no slot.
  absl::Status AssignScratch();
  // Performs the parts' loads, and sets their `found`. A failure empties the lists.
  absl::Status Load(ThreadPool* pool);
  // Writes `outgoing` to the tables' stores.
  absl::Status SaveOutgoing(ThreadPool* pool);

  Mover mover;
  std::vector<Outgoing> outgoing;
  // For a caller that has records rather than a list of ids.
  std::vector<int64_t> ids;
  std::vector<int64_t> addresses;
  std::vector<RowRef> rows;

 private:
  Memory memory_;
  Scratch scratch_;
  std::vector<Part> parts_;
  size_t part_count_ = 0;
  size_t id_count_ = 0;
  std::vector<Transfer> transfers_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_CACHE_BATCH_H_
