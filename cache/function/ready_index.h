// The lock-free index through which FunctionCache finds functions that are already built. Taking a
// lock would cost as much as all the rest of a hit. Internal: use function_cache.h.
//
// The index is an open-addressed hash table of listings, one for each function. A table owns every
// listing ever added to it: removing a function only marks its listing as withdrawn. When the table
// fills up, a new table takes over the listings that are not withdrawn. Each thread shares
// ownership of the table that it last saw, so no table is freed while a thread reads it. An old
// table may lack a function, but never returns a withdrawn function. Listings hold weak pointers to
// functions, so the old table of an idle thread keeps only keys alive.

#ifndef LARDER_CACHE_FUNCTION_READY_INDEX_H_
#define LARDER_CACHE_FUNCTION_READY_INDEX_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "cache/function/function_key.h"
#include "cache/function/thread_index.h"

namespace larder::function_cache_internal {

struct Listing {
  explicit Listing(const FunctionKey& wanted);

  const std::string text;  // The bytes that `key` views.
  const FunctionKey key;
  std::weak_ptr<const void> function;  // Fixed before the listing is added.
  std::atomic<bool> withdrawn = false;
  std::atomic<bool> used = false;  // Set by each hit.
};

// Find may be called from any thread at any time. The caller must serialise the other methods. No
// method fails.
class ReadyIndex {
 public:
  ReadyIndex();
  ~ReadyIndex();

  // Returns the function and counts a hit. Returns null if the function is not ready, or if the
  // calling thread's table is too old to list it.
  std::shared_ptr<const void> Find(const FunctionKey& key) {
    Reader& reader = readers_[ThreadIndex::Current()];
    Listing* const listing = Probe(reader.table.get(), key);
    if (listing == nullptr) return nullptr;
    std::shared_ptr<const void> function = listing->function.lock();
    if (function != nullptr) {
      if (!listing->used) listing->used = true;
      reader.hits.store(reader.hits + 1, std::memory_order_relaxed);
    }
    return function;
  }

  // Counts a hit that Find missed, and gives the calling thread the newest table.
  void CatchUp(Listing& found);

  // Any earlier listing of the same key must have been withdrawn.
  void Add(std::shared_ptr<Listing> listing);

  int64_t hits() const;

 private:
  class Table;

  // One thread's view of the index. Only the thread with the matching ThreadIndex writes to it.
  struct alignas(64) Reader {
    std::shared_ptr<const Table> table;
    std::atomic<int64_t> hits = 0;
  };

  static Listing* Probe(const Table* table, const FunctionKey& key);

  // Indexed by ThreadIndex. The extra reader, for ThreadIndex::kNone, never has a table.
  std::array<Reader, ThreadIndex::kCount + 1> readers_;
  std::shared_ptr<Table> newest_;
  int64_t late_hits_ = 0;
};

}  // namespace larder::function_cache_internal

#endif  // LARDER_CACHE_FUNCTION_READY_INDEX_H_
