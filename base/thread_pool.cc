#include "base/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <system_error>

#include "base/borrowed_threads.h"

namespace larder {
namespace {

// Long enough to bridge the gap between two kernels or two back-to-back batches.
constexpr std::chrono::microseconds kSpinTime(300);
constexpr int kPausesPerRound = 64;
// With several ranges for each thread, the other threads can take over the work of a thread that
// starts late.
constexpr int64_t kRangesPerThread = 4;

// Returns whether `done` became true during a short busy wait.
bool SpinBriefly(absl::FunctionRef<bool()> done) {
  for (int i = 0; i < kPausesPerRound; ++i) {
    if (done()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
  }
  return false;
}

// Waits until `count` is zero. Spins at first and then sleeps, because a task may be blocked on a
// disk or a network.
void AwaitZero(const std::atomic<int>& count) {
  const auto is_zero = [&] { return count == 0; };
  if (SpinBriefly(is_zero)) return;
  const auto sleep_at = std::chrono::steady_clock::now() + kSpinTime;
  while (!SpinBriefly(is_zero)) {
    if (std::chrono::steady_clock::now() < sleep_at) {
      std::this_thread::yield();
    } else if (const int seen = count; seen != 0) {
      count.wait(seen);
    }
  }
}

}  // namespace

struct ThreadPool::Loop {
  void Drain() {
    for (int64_t i = next++; i < count; i = next++) task(i);
  }

  absl::FunctionRef<void(int64_t)> task;
  int64_t count;
  std::atomic<int64_t> next = 0;
};

ThreadPool::ThreadPool(int size) {
  for (int i = 1; i < size; ++i) {
    try {
      workers_.emplace_back([this] { Work(); });
    } catch (const std::system_error&) {
      break;
    }
  }
}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  ++epoch_;
  epoch_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> task) {
  // The flag is read before it is exchanged, so that nested loops on different cores do not contend
  // for its cache line.
  if (count <= 1 || workers_.empty() || taken_.load(std::memory_order_relaxed) ||
      taken_.exchange(true, std::memory_order_acquire)) {
    for (int64_t i = 0; i < count; ++i) task(i);
    return;
  }
  if (const BorrowedThreads::Team team = BorrowedThreads::current(); team != nullptr) {
    Loop loop{.task = task, .count = count};
    team([&] { loop.Drain(); });
    taken_.store(false, std::memory_order_release);
    return;
  }
  // The caller keeps index 0, so repeated loops tend to meet the same data in the same core's
  // cache.
  Loop loop{.task = task, .count = count, .next = 1};
  loop_ = &loop;
  ++epoch_;
  epoch_.notify_all();
  task(0);
  loop.Drain();
  loop_ = nullptr;
  AwaitZero(visitors_);
  taken_.store(false, std::memory_order_release);
}

void ThreadPool::ParallelForRanges(int64_t count, int64_t grain,
                                   absl::FunctionRef<void(int64_t, int64_t)> task) {
  if (count <= 0) return;
  const int64_t ranges = std::min(count / std::max<int64_t>(grain, 1), size() * kRangesPerThread);
  if (ranges <= 1 || workers_.empty()) {
    task(0, count);
    return;
  }
  const auto bound = [&](int64_t i) { return count / ranges * i + std::min(i, count % ranges); };
  ParallelFor(ranges, [&](int64_t i) { task(bound(i), bound(i + 1)); });
}

void ThreadPool::Work() {
  for (uint32_t epoch = AwaitEpochAfter(0); !stopping_; epoch = AwaitEpochAfter(epoch)) {
    ++visitors_;
    if (Loop* loop = loop_; loop != nullptr) loop->Drain();
    if (--visitors_ == 0) visitors_.notify_one();
  }
}

uint32_t ThreadPool::AwaitEpochAfter(uint32_t seen) {
  const auto sleep_at = std::chrono::steady_clock::now() + kSpinTime;
  while (!SpinBriefly([&] { return epoch_ != seen; })) {
    if (std::chrono::steady_clock::now() >= sleep_at) epoch_.wait(seen);
  }
  return epoch_;
}

}  // namespace larder
