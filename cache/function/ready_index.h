// Finds ready functions without a lock, which alone would cost as much as the rest of a hit.
//
// The index is an open-addressed table that owns every listing ever put in it: removal only marks
// a listing withdrawn. When the table fills up, a new one takes over the listings still in force.
// Each thread shares ownership of the table that it last saw, so nothing is freed under a reader.
// An old table may lack a function but never gives a withdrawn one. Listings refer to functions
// weakly, so an idle thread keeps only their keys alive.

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

// Find may run at any time. The caller runs the other methods one at a time.
class ReadyIndex {
 public:
  ReadyIndex();
  ~ReadyIndex();

  // Counts a hit, or returns null: the function is not ready, or this thread is behind.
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

  // Counts a hit that Find missed, and brings the calling thread up to date.
  void CatchUp(Listing& found);

  // No other listing of its key may be in force.
  void Add(std::shared_ptr<Listing> listing);

  int64_t hits() const;

 private:
  class Table;

  // Written only by the thread with its index.
  struct alignas(64) Reader {
    std::shared_ptr<const Table> table;
    std::atomic<int64_t> hits = 0;
  };

  static Listing* Probe(const Table* table, const FunctionKey& key);

  std::array<Reader, ThreadIndex::kCount + 1> readers_;  // That of kNone never has a table.
  std::shared_ptr<Table> newest_;
  int64_t late_hits_ = 0;
};

}  // namespace larder::function_cache_internal

#endif  // LARDER_CACHE_FUNCTION_READY_INDEX_H_
