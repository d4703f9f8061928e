// A number of bytes that concurrent jobs share. A job claims its bytes before it allocates them,
// and waits if they are taken. The budget only counts: it allocates nothing.

#ifndef LARDER_BASE_MEMORY_MEMORY_BUDGET_H_
#define LARDER_BASE_MEMORY_MEMORY_BUDGET_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace larder {

class MemoryBudget;

// Holds bytes of a budget until it is destroyed. The budget must outlive it. Not thread-safe.
class MemoryClaim {
 public:
  // Belongs to no budget, and must not be resized.
  MemoryClaim() = default;
  // Holds no bytes yet.
  explicit MemoryClaim(MemoryBudget& budget) : budget_(&budget) {}
  MemoryClaim(MemoryClaim&& other) noexcept
      : budget_(other.budget_), bytes_(std::exchange(other.bytes_, 0)) {}
  MemoryClaim& operator=(MemoryClaim other) noexcept;
  ~MemoryClaim();

  int64_t bytes() const { return bytes_; }
  MemoryBudget& budget() const { return *budget_; }

  // Returns false, and changes nothing, if the budget has no room now. Shrinking always succeeds.
  // A claim never waits to grow, because two holders could then wait for each other.
  [[nodiscard]] bool TryResize(int64_t bytes);

  // Resizes even past the capacity, for memory that exists already. Later claims wait the longer.
  void ForceResize(int64_t bytes);

 private:
  friend class MemoryBudget;

  MemoryBudget* budget_ = nullptr;
  int64_t bytes_ = 0;
};

// Thread-safe. Bytes that become free go to the longest-waiting claims that they suffice for. Large
// claims cannot take the last sixteenth of the capacity, so that small ones need not wait for them.
//
// A stream of medium claims could keep a larger one waiting for ever. So the oldest waiter has
// turns, of growing length, in which no other large claim begins. Its turns end because a holder
// may need a further claim before it can finish.
class MemoryBudget {
 public:
  // Identifies a waiting claim, or a keeper.
  using Ticket = uint64_t;

  explicit MemoryBudget(int64_t capacity) : capacity_(capacity) {}

  int64_t capacity() const { return capacity_; }
  // A larger claim is never granted.
  int64_t largest_claim() const { return capacity_ - reserve(); }
  int64_t used() const { return used_; }
  int64_t waiting() const { return waiting_; }

  // Calls `granted` once `bytes` are free: within this call, or later on the thread that frees
  // them. `bytes` must not exceed largest_claim().
  Ticket Enqueue(int64_t bytes, absl::AnyInvocable<void(MemoryClaim)> granted);
  // Returns false if it is too late, in which case `granted` has been called or soon will be.
  bool Withdraw(Ticket waiting);
  // Those who have enqueued a claim must call this now and then, since turns end with time alone.
  void Reconsider(Ticket waiting);

  // The blocking form of Enqueue. While it waits it calls `check` every few milliseconds, and fails
  // as soon as that does.
  absl::StatusOr<MemoryClaim> Await(int64_t bytes, absl::FunctionRef<absl::Status()> check);

  // A keeper holds claims on memory that it keeps only for later use. `release` must give up each
  // such claim of at least the given size. It is called on any thread, but not after RemoveKeeper.
  Ticket AddKeeper(std::function<void(int64_t least_bytes)> release);
  void RemoveKeeper(Ticket keeper);
  void ReleaseIdle(int64_t least_bytes = 0);

 private:
  friend class MemoryClaim;

  struct Waiter {
    int64_t bytes = 0;
    std::chrono::steady_clock::time_point since;
    absl::AnyInvocable<void(MemoryClaim)> granted;
  };

  int64_t reserve() const { return capacity_ / 16; }
  // These need `mutex_`. HasRoom says whether a claim of `from` bytes may grow to `to`, given
  // whether it has to give way to the oldest waiter.
  bool IsTurnOfOldest() const;
  bool HasRoom(int64_t from, int64_t to, bool gives_way) const;
  void GrantAndUnlock(std::unique_lock<std::mutex>& lock);

  const int64_t capacity_;
  std::atomic<Ticket> last_ticket_ = 0;

  mutable std::mutex mutex_;
  std::atomic<int64_t> used_ = 0;  // Changed only under the lock.
  std::map<Ticket, Waiter> waiters_;
  std::atomic<int64_t> waiting_ = 0;  // The size of `waiters_`, for readers without the lock.

  std::mutex keepers_mutex_;  // Locked before `mutex_`.
  std::map<Ticket, std::function<void(int64_t)>> keepers_;
};

}  // namespace larder

#endif  // LARDER_BASE_MEMORY_MEMORY_BUDGET_H_
