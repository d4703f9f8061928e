// Choosing the replica for each request.

#ifndef LARDER_FLOW_SCHED_STAGE_ROUTER_H_
#define LARDER_FLOW_SCHED_STAGE_ROUTER_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "flow/sched/message.h"
#include "flow/sched/settings.h"
#include "flow/sched/stats.h"

namespace larder::sched {

// Thread-compatible.
class Router {
 public:
  Router(int replicas, const StageSettings& settings);

  // Reports may come out of order.
  void Hear(const ReplicaReport& report, Clock::time_point now);

  // The replica that gets the next request, or nothing if that has to wait for room. If none is
  // healthy, all are used, so that callers hear why.
  std::optional<int> Assign(absl::FunctionRef<bool(int replica)> has_room, Clock::time_point now);

  const ReplicaReport& latest(int replica) const { return replicas_[replica].latest; }

 private:
  struct State {
    // A report's own depth misses what was assigned since.
    int64_t load() const { return assigned - latest.finished; }

    ReplicaReport latest;
    int64_t assigned = 0;
    Clock::time_point rests_until;
  };

  std::optional<int> LeastLoaded(absl::FunctionRef<bool(int)> has_room,
                                 Clock::time_point now) const;

  const Scheduling scheduling_;
  const std::chrono::microseconds rest_;
  std::vector<State> replicas_;
  int turn_ = 0;
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_STAGE_ROUTER_H_
