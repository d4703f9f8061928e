// The pauses between the attempts of one call to a Valkey store.

#ifndef LARDER_PS_STORE_VALKEY_BACKOFF_H_
#define LARDER_PS_STORE_VALKEY_BACKOFF_H_

#include <algorithm>
#include <chrono>
#include <thread>

#include "ps/store/valkey/connection_pool.h"

namespace larder::ps::valkey {

// The pause doubles, up to a small share of the store's timeout. Not thread-safe.
class Backoff {
 public:
  explicit Backoff(Clock::duration timeout) : longest_(timeout / kPausesPerTimeout) {}

  void Pause(Clock::time_point deadline) {
    std::this_thread::sleep_until(std::min(Clock::now() + next_, deadline));
    next_ = std::min(next_ * 2, longest_);
  }

 private:
  static constexpr int kPausesPerTimeout = 25;

  const Clock::duration longest_;
  Clock::duration next_ = std::chrono::milliseconds(1);
};

}  // namespace larder::ps::valkey

#endif  // LARDER_PS_STORE_VALKEY_BACKOFF_H_
