// A stage's load balancer, which chooses the replica for each request, either from the replicas'
// reports of load and health or by round robin.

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
  void OnReport(const ReplicaReport& report, Clock::time_point now);

  // Returns the replica for the next request, or nothing if the request must wait for room. If no
  // replica is healthy, all replicas are used, so that callers receive the replicas' errors.
  std::optional<int> Assign(absl::FunctionRef<bool(int replica)> has_room, Clock::time_point now);

  const ReplicaReport& latest(int replica) const { return replicas_[replica].latest; }

 private:
  struct State {
    // The report's `depth` is not used, because it misses the requests assigned since the report.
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
