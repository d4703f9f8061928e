#include "cache/function/untyped_cache.h"

#include <algorithm>
#include <condition_variable>
#include <cstddef>
#include <list>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace larder::function_cache_internal {
namespace {

constexpr int kMaxNestedBuilds = 64;

struct FunctionEntry {
  explicit FunctionEntry(const FunctionKey& wanted) : listing(std::make_shared<Listing>(wanted)) {}

  const std::shared_ptr<Listing> listing;
  const FunctionKey& key = listing->key;
  const std::thread::id builder = std::this_thread::get_id();

  // Set once, when the build ends.
  bool finished = false;
  absl::Status status;
  UntypedCache::Built built;
  std::condition_variable on_finished;

  std::list<FunctionEntry*>::iterator place_by_name;
  std::list<FunctionEntry*>::iterator place_in_queue;  // Valid only once the entry is ready.
};

struct KeyHash {
  size_t operator()(const FunctionKey& key) const { return key.hash(); }
};

// Entries that have left the cache, kept until the locks are released: a function's destructor may
// be slow, or may call the cache.
using DroppedEntries = std::vector<std::shared_ptr<FunctionEntry>>;

std::string Describe(const FunctionKey& key) {
  return absl::StrCat("function '", key.name(), "' on ", key.device());
}

absl::StatusOr<UntypedCache::Built> RunBuilder(const FunctionKey& key,
                                               UntypedCache::Builder build) {
  static constinit thread_local int depth = 0;
  if (depth == kMaxNestedBuilds) {
    return absl::ResourceExhaustedError(
        absl::StrCat(Describe(key), ": builds nest more than ", kMaxNestedBuilds, " deep"));
  }
  ++depth;
  const absl::Cleanup leave = [] { --depth; };
  absl::StatusOr<UntypedCache::Built> built = build();
  if (built.ok() && (built->function == nullptr || built->cost < 0)) {
    return absl::InternalError(
        absl::StrCat(Describe(key), ": the builder gave no function, or a negative cost"));
  }
  if (built.ok()) {
    // A listing's weak pointer keeps a shared_ptr control block alive. Wrap the function in a small
    // new control block, because the builder's may hold the function's storage and deleter.
    const auto owner = std::make_shared<std::shared_ptr<const void>>(std::move(built->function));
    built->function = std::shared_ptr<const void>(owner, owner->get());
  }
  return built;
}

}  // namespace

// Until its listing is withdrawn, an entry is in `entries_` and `by_name_`, and once it is ready,
// in `ready_` and `queue_` too. `mutex_` guards everything but `ready_.Find`.
class UntypedCache::Impl {
 public:
  Impl(ReadyIndex& ready, int64_t max_cost) : ready_(ready), max_cost_(max_cost) {}

  absl::StatusOr<Result> GetOrBuild(const FunctionKey& key, Builder build, Deadline deadline) {
    // Declared first, so that it is destroyed after the lock is released.
    std::shared_ptr<FunctionEntry> entry;
    std::unique_lock lock(mutex_);
    if (const auto known = entries_.find(key); known != entries_.end()) {
      entry = known->second;
      if (entry->finished) {
        ready_.CatchUp(*entry->listing);
        return Result{entry->built.function, true};
      }
      LARDER_RETURN_IF_ERROR(Await(*entry, deadline, lock));
    } else {
      entry = Begin(key);
      lock.unlock();
      Build(entry, build);
    }
    LARDER_RETURN_IF_ERROR(entry->status);
    return Result{entry->built.function, false};
  }

  int64_t Remove(std::string_view name) {
    DroppedEntries dropped;
    const std::scoped_lock lock(mutex_);
    const int64_t before = std::ssize(queue_);
    for (auto named = by_name_.find(name); named != by_name_.end(); named = by_name_.find(name)) {
      Drop(*named->second.front(), dropped);
    }
    const int64_t removed = before - std::ssize(queue_);
    stats_.removals += removed;
    return removed;
  }

  FunctionCacheStats stats() const {
    const std::scoped_lock lock(mutex_);
    FunctionCacheStats stats = stats_;
    stats.hits = ready_.hits();
    stats.functions = std::ssize(queue_);
    return stats;
  }

 private:
  std::shared_ptr<FunctionEntry> Begin(const FunctionKey& key) {
    auto entry = std::make_shared<FunctionEntry>(key);
    std::list<FunctionEntry*>& named = by_name_[key.name()];
    entry->place_by_name = named.insert(named.end(), entry.get());
    entries_.emplace(entry->key, entry);
    ++stats_.builds;
    return entry;
  }

  // Called without `mutex_`.
  void Build(const std::shared_ptr<FunctionEntry>& entry, Builder build) {
    absl::StatusOr<Built> built =
        absl::AbortedError(absl::StrCat(Describe(entry->key), ": the builder threw an exception"));
    const absl::Cleanup finish = [&] { Finish(entry, std::move(built)); };
    built = RunBuilder(entry->key, build);
  }

  void Finish(const std::shared_ptr<FunctionEntry>& entry, absl::StatusOr<Built> built) {
    DroppedEntries dropped;
    const std::scoped_lock lock(mutex_);
    entry->status = built.status();
    if (built.ok()) {
      entry->built = *std::move(built);
    } else {
      ++stats_.failures;
    }
    if (!entry->listing->withdrawn) {
      if (entry->status.ok() && entry->built.cost <= max_cost_) {
        MakeRoom(entry->built.cost, dropped);
        Publish(*entry);
      } else {
        Drop(*entry, dropped);
      }
    }
    entry->finished = true;
    entry->on_finished.notify_all();
  }

  void Publish(FunctionEntry& entry) {
    entry.place_in_queue = queue_.insert(queue_.end(), &entry);
    stats_.cost += entry.built.cost;
    entry.listing->function = entry.built.function;
    ready_.Add(entry.listing);
  }

  // Second-chance eviction: evicts the oldest entries, but moves an entry that has had a hit to the
  // back of the queue instead. This approximates LRU, and a hit need not reorder anything.
  void MakeRoom(int64_t cost, DroppedEntries& dropped) {
    // Bounded, because concurrent hits keep marking entries as used.
    size_t second_chances = queue_.size();
    while (stats_.cost > max_cost_ - cost) {
      FunctionEntry& oldest = *queue_.front();
      if (second_chances > 0 && oldest.listing->used.exchange(false)) {
        --second_chances;
        queue_.splice(queue_.end(), queue_, queue_.begin());
      } else {
        ++stats_.evictions;
        Drop(oldest, dropped);
      }
    }
  }

  void Drop(FunctionEntry& entry, DroppedEntries& dropped) {
    entry.listing->withdrawn = true;
    const auto named = by_name_.find(entry.key.name());
    named->second.erase(entry.place_by_name);
    if (named->second.empty()) by_name_.erase(named);
    if (entry.finished) {
      queue_.erase(entry.place_in_queue);
      stats_.cost -= entry.built.cost;
    }
    dropped.push_back(std::move(entries_.extract(entry.key).mapped()));
  }

  absl::Status Await(FunctionEntry& entry, Deadline deadline, std::unique_lock<std::mutex>& lock) {
    if (WaitsForThisThread(entry)) {
      return absl::FailedPreconditionError(
          absl::StrCat(Describe(entry.key), ": its build depends on itself"));
    }
    ++stats_.waits;
    awaited_[std::this_thread::get_id()] = &entry;
    // Waits an hour at a time, because the standard library overflows when it converts a distant
    // deadline to another clock.
    for (Deadline now = Deadline::clock::now(); !entry.finished && now < deadline;
         now = Deadline::clock::now()) {
      entry.on_finished.wait_until(lock, std::min(deadline, now + std::chrono::hours(1)));
    }
    awaited_.erase(std::this_thread::get_id());
    if (entry.finished) return absl::OkStatus();
    ++stats_.timeouts;
    return absl::DeadlineExceededError(
        absl::StrCat(Describe(entry.key), ": still being built at the deadline"));
  }

  // Detects a deadlock, by following each build's thread to the build that the thread waits for. A
  // wait that would close a cycle is always refused, so the loop ends.
  bool WaitsForThisThread(const FunctionEntry& start) const {
    for (const FunctionEntry* entry = &start; !entry->finished;) {
      if (entry->builder == std::this_thread::get_id()) return true;
      const auto next = awaited_.find(entry->builder);
      if (next == awaited_.end()) break;
      entry = next->second;
    }
    return false;
  }

  ReadyIndex& ready_;
  const int64_t max_cost_;
  mutable std::mutex mutex_;
  absl::flat_hash_map<FunctionKey, std::shared_ptr<FunctionEntry>, KeyHash> entries_;
  absl::flat_hash_map<std::string, std::list<FunctionEntry*>> by_name_;
  std::list<FunctionEntry*> queue_;
  absl::flat_hash_map<std::thread::id, const FunctionEntry*> awaited_;
  FunctionCacheStats stats_;
};

UntypedCache::UntypedCache(int64_t max_cost)
    : ready_(std::make_unique<ReadyIndex>()), impl_(std::make_unique<Impl>(*ready_, max_cost)) {}

UntypedCache::~UntypedCache() = default;

absl::StatusOr<UntypedCache::Result> UntypedCache::GetOrBuild(const FunctionKey& key, Builder build,
                                                              Deadline deadline) {
  return impl_->GetOrBuild(key, build, deadline);
}

int64_t UntypedCache::Remove(std::string_view name) { return impl_->Remove(name); }

FunctionCacheStats UntypedCache::stats() const { return impl_->stats(); }

}  // namespace larder::function_cache_internal
