// The bounded queue that connects stages. It has blocking calls, and non-blocking calls with
// wake-up callbacks for readers and writers that have no thread of their own.

#ifndef LARDER_FLOW_SCHED_QUEUES_QUEUE_H_
#define LARDER_FLOW_SCHED_QUEUES_QUEUE_H_

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flow/sched/message.h"
#include "flow/sched/queues/condition.h"

namespace larder::sched {

struct QueueOptions {
  std::string name;
  // The device on which the queue's reader runs. Queued tensors stay in host memory, and the
  // reader's model moves them to the device.
  std::string device;
  int64_t capacity = 1;
};

enum class PushResult : uint8_t { kPushed, kFull, kClosed };

// First in, first out. Thread-safe, except that SetReader and SetWriter may be called only while
// the queue is not in use.
template <typename T>
class BasicQueue {
 public:
  explicit BasicQueue(QueueOptions options) : options_(std::move(options)) {}

  const QueueOptions& options() const { return options_; }

  // Set the wake-up callbacks of a reader and a writer that never block. The reader's callback runs
  // after each push, the writer's after each pop, and both after Close, always with no lock held.
  void SetReader(std::function<void()> wake) { wake_reader_ = std::move(wake); }
  void SetWriter(std::function<void()> wake) { wake_writer_ = std::move(wake); }

  // Waits for room. DeadlineExceeded, or FailedPrecondition if the queue is closed.
  absl::Status Push(T item, Deadline deadline = kNoDeadline) {
    std::unique_lock lock(mutex_);
    if (!room_.Await(lock, deadline, [&] { return closed_ || !IsFull(); })) {
      return absl::DeadlineExceededError(Describe("is still full"));
    }
    if (closed_) return absl::FailedPreconditionError(Describe("is closed"));
    Append(item, lock);
    return absl::OkStatus();
  }

  // Moves from `item` only if the push succeeds.
  PushResult TryPush(T& item) {
    std::unique_lock lock(mutex_);
    if (closed_) return PushResult::kClosed;
    if (IsFull()) return PushResult::kFull;
    Append(item, lock);
    return PushResult::kPushed;
  }

  // Waits for an item. DeadlineExceeded, or OutOfRange once the queue is closed and empty.
  absl::StatusOr<T> Pop(Deadline deadline = kNoDeadline) {
    std::unique_lock lock(mutex_);
    if (!arrival_.Await(lock, deadline, [&] { return closed_ || !items_.empty(); })) {
      return absl::DeadlineExceededError(Describe("is still empty"));
    }
    if (items_.empty()) return absl::OutOfRangeError(Describe("is closed"));
    return Take(items_.begin(), lock);
  }

  std::optional<T> TryPop() {
    return TryPopFirst([](const T&) { return true; });
  }

  // Pops the first item that `is_wanted` accepts, even from the middle of the queue. `is_wanted` is
  // called under the queue's lock.
  template <typename Predicate>
  std::optional<T> TryPopFirst(const Predicate& is_wanted) {
    std::unique_lock lock(mutex_);
    const auto wanted = std::find_if(items_.begin(), items_.end(), is_wanted);
    if (wanted == items_.end()) return std::nullopt;
    return Take(wanted, lock);
  }

  // Refuses further pushes and wakes all waiting threads. Queued items can still be popped.
  void Close() {
    if (const std::scoped_lock lock(mutex_); std::exchange(closed_, true)) return;
    room_.NotifyAll();
    arrival_.NotifyAll();
    if (wake_reader_) wake_reader_();
    if (wake_writer_) wake_writer_();
  }

  bool IsClosedAndEmpty() const {
    const std::scoped_lock lock(mutex_);
    return closed_ && items_.empty();
  }

  int64_t size() const {
    const std::scoped_lock lock(mutex_);
    return std::ssize(items_);
  }

 private:
  bool IsFull() const { return std::ssize(items_) >= options_.capacity; }
  std::string Describe(const char* state) const { return "queue '" + options_.name + "' " + state; }

  void Append(T& item, std::unique_lock<std::mutex>& lock) {
    items_.push_back(std::move(item));
    lock.unlock();
    arrival_.NotifyOne();
    if (wake_reader_) wake_reader_();
  }

  T Take(typename std::deque<T>::iterator place, std::unique_lock<std::mutex>& lock) {
    T item = std::move(*place);
    items_.erase(place);
    lock.unlock();
    room_.NotifyOne();
    if (wake_writer_) wake_writer_();
    return item;
  }

  const QueueOptions options_;
  std::function<void()> wake_reader_;
  std::function<void()> wake_writer_;
  mutable std::mutex mutex_;
  Condition room_;
  Condition arrival_;
  std::deque<T> items_;
  bool closed_ = false;
};

using Queue = BasicQueue<Message>;

// Connects a queue to a stage: `positions` gives, for each tensor of the queue's messages, its
// position among the stage's inputs or outputs. An output with a null queue is unconnected.
struct QueueBinding {
  Queue* queue = nullptr;
  std::vector<int> positions;
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_QUEUES_QUEUE_H_
