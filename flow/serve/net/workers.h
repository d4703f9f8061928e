// Threads for the work that is too slow for a connection's thread.

#ifndef LARDER_FLOW_SERVE_NET_WORKERS_H_
#define LARDER_FLOW_SERVE_NET_WORKERS_H_

#include <memory>

#include "absl/functional/any_invocable.h"

namespace boost::asio {
class thread_pool;  // NOLINT(readability-identifier-naming)
}

namespace larder::serve {

// Starts tasks in order. Thread-safe. The destructor waits for all tasks.
class Workers {
 public:
  explicit Workers(int threads);
  ~Workers();

  // The task must not throw.
  void Post(absl::AnyInvocable<void()> task);

 private:
  const std::unique_ptr<boost::asio::thread_pool> pool_;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_NET_WORKERS_H_
