// The limits that both transports apply to a request, and the wait for memory that comes before its
// body is read.

#ifndef LARDER_FLOW_SERVE_NET_ADMISSION_H_
#define LARDER_FLOW_SERVE_NET_ADMISSION_H_

#include <chrono>
#include <cstdint>
#include <memory>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/memory/memory_budget.h"
#include "flow/serve/net/connection.h"
#include "flow/serve/net/payload.h"

namespace larder::serve {

// A plain value. The budget must outlive the sessions that use it.
struct RequestLimits {
  using Duration = std::chrono::milliseconds;

  // ResourceExhausted, naming the limit, for a body that could never be taken.
  absl::Status CheckSize(uint64_t bytes) const;

  // Holds the bodies of requests.
  MemoryBudget* memory = nullptr;
  int64_t max_body_bytes = 64 << 20;
  // How long a request waits for memory, and how many may wait.
  Duration wait{10'000};
  int64_t max_waiting = 1024;
  // How long a connection may be idle between requests.
  Duration idle{120'000};
  // The time limits for receiving a request and for sending a reply: `transfer` in total, and
  // `stall` without progress.
  Duration transfer{60'000};
  Duration stall{10'000};
};

// Unavailable, for a request that a server that is stopping will not answer.
absl::Status Stopping();

// Gets the memory for one body at a time. Use it only on the connection's thread.
class Admission {
 public:
  // The payload is empty, with room for the bytes that were asked for.
  using Done = absl::AnyInvocable<void(absl::StatusOr<Payload>)>;

  // Both arguments must outlive this object.
  Admission(Connection& connection, const RequestLimits& limits)
      : connection_(connection), limits_(limits) {}
  ~Admission() { Cancel(); }

  // Calls `done` within this call if there is room, and otherwise later: with the room, or with
  // NoRoom once the wait is over. `bytes` must have passed CheckSize.
  void Begin(int64_t bytes, Done done);

  bool is_waiting() const { return done_ != nullptr; }
  void OnTick(Clock::time_point now);
  // These end a wait, if there is one: by passing `cause` to its `done`, or without a call.
  void Refuse(absl::Status cause);
  void Cancel();

 private:
  Done TakeDone();

  Connection& connection_;
  const RequestLimits& limits_;
  // Shared so that a grant that comes too late can see that the wait has ended.
  std::shared_ptr<Done> done_;
  MemoryBudget::Ticket ticket_ = 0;
  Clock::time_point deadline_;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_NET_ADMISSION_H_
