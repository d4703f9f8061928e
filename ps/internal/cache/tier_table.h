// One table's rows in one tier of the row cache, and the operations that look them up, admit them
// and write them.

#ifndef LARDER_PS_INTERNAL_CACHE_TIER_TABLE_H_
#define LARDER_PS_INTERNAL_CACHE_TIER_TABLE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "ps/internal/cache/shard_set.h"
#include "ps/store/row_store.h"
#include "ps/table.h"

namespace larder::ps {

// One occurrence of an id in a batch, and the place for the address of its record.
struct IdPosition {
  int64_t id = 0;
  int64_t* address = nullptr;
};

// Packed, since a warm-up holds one for each row of a cache.
struct [[gnu::packed]] UsedId {
  int64_t id = 0;
  uint8_t uses = 0;
};

// Rows on their way into a tier, and the slots that some of them have reserved.
struct Incoming {
  struct Reservation {
    Shard* shard = nullptr;
    uint32_t slot = 0;
    uint8_t uses = 0;
    size_t row = 0;  // A position in `rows`.
  };

  std::vector<RowRef> rows;  // Null `data` for a row without a slot.
  std::vector<Reservation> reservations;
  uint32_t hand = 0;  // See Shard::Reserve.
};

// Thread-safe, but nothing else may use an id while it is written, nor hold a row of the table
// while rows are discarded.
class TierTable : public ShardSet {
 public:
  using ShardSet::ShardSet;

  // The next four methods must be called within one of the tier's epochs.

  // Sets the addresses of the cached ids, and kNoRow for padding. Appends each other id to one of
  // the lists in `misses`, whose number is a power of two, by its region of the table. Cached
  // substitutes are also appended to `unknown`. Returns the number of padding ids.
  int64_t Probe(absl::Span<const int64_t> ids, std::optional<int64_t> padding_id,
                int64_t* addresses, bool count_uses, absl::Span<std::vector<IdPosition>> misses,
                std::vector<IdPosition>& unknown);
  // Replaces `incoming` with these distinct missed ids. With `admit`, counts the misses and
  // reserves slots for the rows that deserve them, unless the last load failed. Link must follow.
  void ReserveSlots(absl::Span<const int64_t> ids, bool admit, Incoming& incoming);
  // Makes the reserved slots visible if their records were `loaded`, and otherwise releases them.
  void Link(const Incoming& incoming, bool loaded, bool dirty = false);
  // Marks those of the ids that are cached as changed.
  void MarkDirty(absl::Span<const int64_t> ids);

  // Replaces the records of distinct ids. Each goes into a slot, which becomes dirty, or to the
  // store below. After a failure the records may hold anything, until the call is repeated and
  // succeeds.
  absl::Status Write(absl::Span<const RowRef> rows);
  // Writes the dirty records to the store below, and keeps them as clean records.
  absl::Status Flush();
  // Drops the records of these ids, even dirty ones, and perhaps all substitutes.
  void Discard(absl::Span<const int64_t> ids, bool substitutes_too);

  void AppendHotRows(HotRows& rows);
  // Loads rows from `source`, as far as they deserve slots.
  absl::Status Warm(absl::Span<const UsedId> ids, RowStore& source);

 private:
  void PrefetchBuckets(int64_t id);
  absl::Status FlushLocked();
  // Appends a row to `incoming`, with a slot if it gets one.
  void Offer(int64_t id, uint8_t uses, std::vector<int64_t>* dirty_victims, Incoming& incoming);

  // Reserving a slot evicts a row before the new row has been read. While the store is down, that
  // would empty the cache of the only rows that can still be served.
  std::atomic<bool> last_load_failed_ = false;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_CACHE_TIER_TABLE_H_
