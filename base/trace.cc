#include "base/trace.h"

#include <algorithm>

namespace larder {

std::vector<Trace::Span> Trace::spans() const {
  const std::scoped_lock lock(mutex_);
  return spans_;
}

int64_t Trace::dropped() const {
  const std::scoped_lock lock(mutex_);
  return dropped_;
}

void Trace::Add(std::string_view category, std::string_view name, Clock::time_point start) {
  const Clock::time_point end = Clock::now();
  const std::scoped_lock lock(mutex_);
  if (spans_.size() == capacity_) {
    ++dropped_;
    return;
  }
  const auto thread = std::ranges::find(threads_, std::this_thread::get_id()) - threads_.begin();
  if (thread == std::ssize(threads_)) threads_.push_back(std::this_thread::get_id());
  spans_.push_back({std::string(category), std::string(name), static_cast<int>(thread),
                    start - origin_, end - start});
}

}  // namespace larder
