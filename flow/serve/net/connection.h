// The interface between a Port, which owns sockets and threads, and the sessions that speak a
// protocol on its connections. A connection belongs to one thread, which it shares with many
// others, so nothing that runs there may block.

#ifndef LARDER_FLOW_SERVE_NET_CONNECTION_H_
#define LARDER_FLOW_SERVE_NET_CONNECTION_H_

#include <chrono>
#include <cstddef>
#include <memory>
#include <stop_token>
#include <string_view>

#include "absl/functional/any_invocable.h"
#include "absl/types/span.h"

namespace larder::serve {

using Clock = std::chrono::steady_clock;

// A TCP connection, with or without TLS. It owns its session. Only Post is thread-safe. Callbacks
// run later on the connection's thread. Those of Read and Write are dropped once the session ends.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  virtual ~Connection() = default;

  // Passes `done` the number of bytes read, which is 0 at the end of the input, on any failure and
  // after CancelRead. One read and one write may be in progress at a time.
  virtual void Read(absl::Span<char> into, absl::AnyInvocable<void(size_t)> done) = 0;
  // Also fails a write that is in progress.
  virtual void CancelRead() = 0;
  // Writes all of both parts, which must stay valid meanwhile. A failure closes the connection.
  virtual void Write(std::string_view head, std::string_view body,
                     absl::AnyInvocable<void()> done) = 0;

  // When bytes last arrived, or last left. Starting a read or a write counts too.
  virtual Clock::time_point last_read() const = 0;
  virtual Clock::time_point last_write() const = 0;
  // Whether the peer has closed its side.
  virtual bool PeerHasLeft() = 0;

  // Ends the session and the output, and then discards input until the peer closes too. Closing
  // with input unread resets the connection, and the peer might never see the last reply.
  virtual void Linger() = 0;
  virtual void Close() = 0;

  // Runs the task even after the session has ended.
  virtual void Post(absl::AnyInvocable<void()> task) = 0;
};

// One connection's side of a protocol. All calls come on the connection's thread.
class Session {
 public:
  static constexpr std::chrono::milliseconds kTick{25};

  // May run on any thread, some time after OnClose.
  virtual ~Session() = default;

  virtual void Start() = 0;
  // Called once in each kTick, to enforce time limits.
  virtual void OnTick(Clock::time_point now) = 0;
  // The server is stopping. The session should answer what has begun, and then close.
  virtual void OnDrain() = 0;
  // The time to drain is over. The session should refuse whatever it has not answered yet.
  virtual void OnInterrupt() = 0;
  // The last call, which comes from within the connection's Close or Linger.
  virtual void OnClose() = 0;
};

// The sender of a request, as that request's handler sees it. Thread-safe. A Port does not finish
// draining while any copy exists.
struct Client {
  // Only for Post.
  std::shared_ptr<Connection> connection;
  // A stop is requested once nobody waits for the reply.
  std::stop_token has_left;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_NET_CONNECTION_H_
