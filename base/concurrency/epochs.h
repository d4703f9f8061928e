// Epoch-based reclamation. Readers use a shared structure without locks or reference counts, and a
// writer learns when the memory that it has unlinked from the structure can be used again.
//
//   reader:  const Epochs::Guard reading = epochs.Enter();  ...reads the structure...
//   writer:  unlinks a node;  const uint64_t epoch = epochs.now();
//            ...later:  if (epochs.HasEnded(epoch)) reuses the node;
//
// The writer's unlinking and the readers' loads must be sequentially consistent.

#ifndef LARDER_BASE_CONCURRENCY_EPOCHS_H_
#define LARDER_BASE_CONCURRENCY_EPOCHS_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

namespace larder {

// Thread-safe. Must outlive its guards.
class Epochs {
 public:
  struct Exit {
    void operator()(Epochs* epochs) const { epochs->Leave(epoch); }
    uint64_t epoch;
  };
  // Ends its epoch when it is reset or destroyed, on any thread.
  using Guard = std::unique_ptr<Epochs, Exit>;

  // Begins a new epoch. This takes a lock, so call it once for a batch of reads.
  Guard Enter() {
    const std::scoped_lock lock(mutex_);
    return Guard(this, {active_.emplace_back(++now_)});
  }

  uint64_t now() const { return now_; }
  // Whether this epoch and all earlier epochs have ended.
  bool HasEnded(uint64_t epoch) const { return epoch < oldest_; }

 private:
  void Leave(uint64_t epoch) {
    const std::scoped_lock lock(mutex_);
    active_.erase(std::ranges::find(active_, epoch));
    oldest_ = active_.empty() ? now_ + 1 : active_.front();
  }

  std::mutex mutex_;
  std::vector<uint64_t> active_;  // Ascending.
  std::atomic<uint64_t> now_ = 0;
  std::atomic<uint64_t> oldest_ = 1;
};

}  // namespace larder

#endif  // LARDER_BASE_CONCURRENCY_EPOCHS_H_
