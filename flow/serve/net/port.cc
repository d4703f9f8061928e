#include "flow/serve/net/port.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <new>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/system.h"
#include "flow/serve/net/event_loop.h"

namespace larder::serve {
namespace {

// The pause before the next accept, when the system has run out of descriptors or memory.
constexpr std::chrono::milliseconds kAcceptPause{10};
constexpr int kMaxLoops = 16;

// Counts the tokens that it has given out and that still exist. Thread-safe.
class TokenCount {
 public:
  std::shared_ptr<void> NewToken() {
    Add(1);
    return {nullptr, [this](void*) { Add(-1); }};
  }

  int count() const { return count_; }

  void AwaitNone() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return count_ == 0; });
  }

  bool AwaitNone(Clock::time_point deadline) {
    std::unique_lock lock(mutex_);
    return changed_.wait_until(lock, deadline, [&] { return count_ == 0; });
  }

 private:
  void Add(int change) {
    const std::scoped_lock lock(mutex_);
    if ((count_ += change) == 0) changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<int> count_ = 0;
};

class OpenPort final : public Port {
 public:
  OpenPort(Listener listener, PortOptions options)
      : listener_(std::move(listener)), options_(std::move(options)) {
    if (drain_event_.get() < 0) throw std::system_error(errno, std::generic_category());
    // The other cores are left to the models.
    loops_.resize(std::clamp(UsableCores() / 2, 1, kMaxLoops));
    std::ranges::generate(loops_, EventLoop::Start);
    acceptor_ = std::thread([this, lease = leases_.NewToken()] { AcceptUntilDraining(); });
  }

  ~OpenPort() override {
    Drain();
    acceptor_.join();
    leases_.AwaitNone();
  }

  void Drain() override {
    draining_ = true;
    eventfd_write(drain_event_.get(), 1);
  }

  void AwaitOrInterrupt(Clock::time_point deadline) override {
    if (leases_.AwaitNone(deadline)) return;
    for (const auto& loop : loops_) loop->Interrupt();
  }

 private:
  void AcceptUntilDraining() {
    const int listening = listener_.socket.get();
    // Connections that are in the listen backlog when the drain begins are served too.
    for (int left_to_drain = SOMAXCONN; !draining_ || left_to_drain-- > 0;) {
      const bool was_draining = draining_;
      FileDescriptor socket(accept4(listening, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
      if (socket.get() >= 0) {
        Admit(std::move(socket));
      } else if (was_draining) {
        break;
      } else if (errno == EAGAIN) {
        std::array<pollfd, 2> watched = {{{listening, POLLIN}, {drain_event_.get(), POLLIN}}};
        poll(watched.data(), watched.size(), -1);
      } else if (errno != ECONNABORTED) {
        std::this_thread::sleep_for(kAcceptPause);
      }
    }
    listener_.socket = FileDescriptor();
    for (const auto& loop : loops_) loop->Drain();
  }

  void Admit(FileDescriptor socket) try {
    const bool over_limit = seats_.count() >= options_.max_connections;
    if (over_limit && spare_seats_.count() >= options_.spare_connections) return;
    loops_[turn_++ % loops_.size()]->Add(
        {.lease = leases_.NewToken(),
         .seat = (over_limit ? spare_seats_ : seats_).NewToken(),
         .socket = std::move(socket),
         .tls = options_.tls,
         .new_session = [this, over_limit](Connection& connection) {
           return options_.new_session(connection, over_limit);
         }});
  } catch (const std::bad_alloc&) {
    std::this_thread::sleep_for(kAcceptPause);
  }

  Listener listener_;
  const PortOptions options_;
  std::atomic<bool> draining_ = false;
  // Readable once `draining_` is set.
  const FileDescriptor drain_event_{eventfd(0, EFD_CLOEXEC)};
  // A connection has a seat while its socket is open, and a lease while anything refers to it.
  TokenCount seats_;
  TokenCount spare_seats_;
  TokenCount leases_;
  std::vector<std::unique_ptr<EventLoop>> loops_;
  size_t turn_ = 0;
  std::thread acceptor_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Port>> Port::Open(Listener listener, PortOptions options) try {
  return std::make_unique<OpenPort>(std::move(listener), std::move(options));
} catch (const std::runtime_error& error) {
  return absl::ResourceExhaustedError(absl::StrCat("cannot start to serve: ", error.what()));
}

}  // namespace larder::serve
