#include "flow/sched/stage/head.h"

#include "absl/strings/str_cat.h"

namespace larder::sched {

Head::Head(std::vector<QueueBinding> outputs, int64_t max_in_flight)
    : max_in_flight_(max_in_flight),
      fan_out_([this] { return NextToSend(); }, std::move(outputs)),
      alarm_([this] { EndOverdue(); }) {}

absl::StatusOr<TransactionId> Head::Admit(Request request, Done done, WhenFull when_full) {
  const Deadline deadline = request.deadline;
  const auto need_not_wait = [&] { return closed_ || std::ssize(entries_) < max_in_flight_; };
  std::unique_lock lock(mutex_);
  if (when_full == WhenFull::kWait && !room_.Await(lock, deadline, need_not_wait)) {
    return absl::DeadlineExceededError("the deadline passed before there was room");
  }
  if (closed_) return absl::UnavailableError("the pipeline has stopped");
  if (!need_not_wait()) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the queue is full: the limit is ", max_in_flight_, " requests in flight"));
  }
  const TransactionId transaction = ++last_admitted_;
  entries_.emplace_hint(entries_.end(), transaction, Entry{std::move(request), std::move(done)});
  if (deadline != kNoDeadline) deadlines_.emplace(deadline, transaction);
  lock.unlock();
  alarm_.FireBy(deadline);
  fan_out_.Wake();
  return transaction;
}

std::optional<Message> Head::NextToSend() {
  const std::scoped_lock lock(mutex_);
  for (auto next = entries_.upper_bound(last_sent_); next != entries_.end(); ++next) {
    last_sent_ = next->first;
    Request& request = next->second.request;
    if (request.deadline != kNoDeadline && request.deadline <= Clock::now()) continue;
    return Message{.transaction = next->first,
                   .label = request.label,
                   .tensors = std::move(request.inputs),
                   .abandoned = next->second.abandon.get_token(),
                   .waiting_since = next->second.admitted};
  }
  if (!closed_ || std::exchange(sent_end_, true)) return std::nullopt;
  return Message{.end_of_stream = true};
}

void Head::End(TransactionId transaction, Response response) {
  std::unique_lock lock(mutex_);
  const auto ended = entries_.extract(transaction);
  if (ended.empty()) return;
  Entry& entry = ended.mapped();
  deadlines_.erase({entry.request.deadline, transaction});
  lock.unlock();
  room_.NotifyOne();
  entry.abandon.request_stop();
  entry.done(std::move(response));
}

void Head::EndOverdue() {
  while (true) {
    std::unique_lock lock(mutex_);
    if (deadlines_.empty()) return;
    const auto [deadline, transaction] = *deadlines_.begin();
    lock.unlock();
    if (deadline > Clock::now()) return alarm_.FireBy(deadline);
    End(transaction, absl::DeadlineExceededError("the deadline has passed"));
  }
}

void Head::Close() {
  if (const std::scoped_lock lock(mutex_); std::exchange(closed_, true)) return;
  room_.NotifyAll();
  fan_out_.Wake();
}

void Head::EndRemaining() {
  alarm_.Stop();
  EndOverdue();
  while (true) {
    std::unique_lock lock(mutex_);
    if (entries_.empty()) return;
    const TransactionId transaction = entries_.begin()->first;
    lock.unlock();
    End(transaction, absl::AbortedError("the pipeline stopped without an answer"));
  }
}

int64_t Head::in_flight() const {
  const std::scoped_lock lock(mutex_);
  return std::ssize(entries_);
}

}  // namespace larder::sched
