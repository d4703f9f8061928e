#include "base/memory/memory_budget.h"

#include <bit>
#include <chrono>
#include <future>
#include <vector>

namespace larder {

MemoryClaim& MemoryClaim::operator=(MemoryClaim other) noexcept {
  std::swap(budget_, other.budget_);
  std::swap(bytes_, other.bytes_);
  return *this;
}

MemoryClaim::~MemoryClaim() {
  if (bytes_ > 0) ForceResize(0);
}

bool MemoryClaim::TryResize(int64_t bytes) {
  if (bytes <= bytes_) {
    ForceResize(bytes);
    return true;
  }
  const std::scoped_lock lock(budget_->mutex_);
  if (!budget_->HasRoom(bytes_, bytes, bytes_ == 0 && budget_->IsTurnOfOldest())) return false;
  budget_->used_ += bytes - std::exchange(bytes_, bytes);
  return true;
}

void MemoryClaim::ForceResize(int64_t bytes) {
  std::unique_lock lock(budget_->mutex_);
  budget_->used_ += bytes - std::exchange(bytes_, bytes);
  budget_->GrantAndUnlock(lock);
}

// The turns are from 0.25 to 0.5 seconds of waiting, from 1 to 2, from 4 to 8, and so on.
bool MemoryBudget::IsTurnOfOldest() const {
  constexpr std::chrono::milliseconds kFirstTurn{250};
  if (waiters_.empty()) return false;
  const auto age = (std::chrono::steady_clock::now() - waiters_.begin()->second.since) / kFirstTurn;
  return std::bit_width(static_cast<uint64_t>(age)) % 2 == 1;
}

bool MemoryBudget::HasRoom(int64_t from, int64_t to, bool gives_way) const {
  if (to <= reserve() / 8) return to - from <= capacity_ - used_;
  return !gives_way && to - from <= largest_claim() - used_;
}

// The callbacks run without the lock, since they may drop their claims.
void MemoryBudget::GrantAndUnlock(std::unique_lock<std::mutex>& lock) {
  std::vector<Waiter> served;
  for (auto next = waiters_.begin(); next != waiters_.end();) {
    if (!HasRoom(0, next->second.bytes, next != waiters_.begin() && IsTurnOfOldest())) {
      ++next;
      continue;
    }
    used_ += served.emplace_back(std::move(next->second)).bytes;
    next = waiters_.erase(next);
  }
  waiting_ = std::ssize(waiters_);
  lock.unlock();
  for (Waiter& waiter : served) {
    MemoryClaim claim(*this);
    claim.bytes_ = waiter.bytes;
    waiter.granted(std::move(claim));
  }
}

MemoryBudget::Ticket MemoryBudget::Enqueue(int64_t bytes,
                                           absl::AnyInvocable<void(MemoryClaim)> granted) {
  const Ticket ticket = ++last_ticket_;
  std::unique_lock lock(mutex_);
  waiters_.emplace(ticket, Waiter{bytes, std::chrono::steady_clock::now(), std::move(granted)});
  GrantAndUnlock(lock);
  return ticket;
}

bool MemoryBudget::Withdraw(Ticket waiting) {
  std::unique_lock lock(mutex_);
  const auto withdrawn = waiters_.extract(waiting);
  waiting_ = std::ssize(waiters_);
  lock.unlock();
  return !withdrawn.empty();
}

void MemoryBudget::Reconsider(Ticket waiting) {
  std::unique_lock lock(mutex_);
  // One look at the queue serves all waiters.
  if (!waiters_.empty() && waiters_.begin()->first == waiting) GrantAndUnlock(lock);
}

absl::StatusOr<MemoryClaim> MemoryBudget::Await(int64_t bytes,
                                                absl::FunctionRef<absl::Status()> check) {
  constexpr std::chrono::milliseconds kCheckInterval{10};
  if (MemoryClaim claim(*this); claim.TryResize(bytes)) return claim;
  std::promise<MemoryClaim> promise;
  std::future<MemoryClaim> granted = promise.get_future();
  const Ticket ticket = Enqueue(bytes, [promise = std::move(promise)](MemoryClaim claim) mutable {
    promise.set_value(std::move(claim));
  });
  do {
    if (absl::Status status = check(); !status.ok() && Withdraw(ticket)) return status;
    ReleaseIdle();
    Reconsider(ticket);
  } while (granted.wait_for(kCheckInterval) != std::future_status::ready);
  return granted.get();
}

MemoryBudget::Ticket MemoryBudget::AddKeeper(std::function<void(int64_t)> release) {
  const std::scoped_lock lock(keepers_mutex_);
  return keepers_.emplace(++last_ticket_, std::move(release)).first->first;
}

void MemoryBudget::RemoveKeeper(Ticket keeper) {
  const std::scoped_lock lock(keepers_mutex_);
  keepers_.erase(keeper);
}

void MemoryBudget::ReleaseIdle(int64_t least_bytes) {
  const std::scoped_lock lock(keepers_mutex_);
  for (const auto& [ticket, release] : keepers_) release(least_bytes);
}

}  // namespace larder
