#include "flow/sched/queues/alarm.h"

#include <utility>

namespace larder::sched {

Alarm::Alarm(std::function<void()> callback)
    : callback_(std::move(callback)), thread_([this] { Watch(); }) {}

void Alarm::FireBy(Deadline time) {
  if (time == kNoDeadline) return;
  const std::scoped_lock lock(mutex_);
  if (time >= time_) return;
  time_ = time;
  changed_.NotifyOne();
}

void Alarm::Stop() {
  if (const std::scoped_lock lock(mutex_); std::exchange(stopped_, true)) return;
  changed_.NotifyOne();
  thread_.join();
}

void Alarm::Watch() {
  std::unique_lock lock(mutex_);
  while (!stopped_) {
    if (const Deadline time = time_; Clock::now() < time) {
      changed_.Wait(lock, time);
      continue;
    }
    time_ = kNoDeadline;
    lock.unlock();
    callback_();
    lock.lock();
  }
}

}  // namespace larder::sched
