#include "flow/sched/stage/router.h"

#include <algorithm>
#include <utility>

namespace larder::sched {

Router::Router(int replicas, const StageSettings& settings)
    : scheduling_(settings.scheduling), rest_(settings.rest), replicas_(replicas) {
  for (int i = 0; i < replicas; ++i) replicas_[i].latest.replica = i;
}

void Router::OnReport(const ReplicaReport& report, Clock::time_point now) {
  State& state = replicas_[report.replica];
  if (report.finished < state.latest.finished) return;
  state.latest = report;
  if (!report.healthy) state.rests_until = now + rest_;
}

std::optional<int> Router::Assign(absl::FunctionRef<bool(int)> has_room, Clock::time_point now) {
  std::optional<int> chosen;
  if (scheduling_ == Scheduling::kDynamic) {
    chosen = LeastLoaded(has_room, now);
  } else if (has_room(turn_)) {
    chosen = std::exchange(turn_, (turn_ + 1) % static_cast<int>(replicas_.size()));
  }
  if (!chosen.has_value()) return std::nullopt;
  State& state = replicas_[*chosen];
  ++state.assigned;
  if (!state.latest.healthy) state.rests_until = now + rest_;
  return chosen;
}

std::optional<int> Router::LeastLoaded(absl::FunctionRef<bool(int)> has_room,
                                       Clock::time_point now) const {
  const bool any_healthy =
      std::ranges::any_of(replicas_, [](const State& state) { return state.latest.healthy; });
  const auto cost = [&](int i) {
    return std::pair(replicas_[i].load(), replicas_[i].latest.last_batch_nanoseconds);
  };
  std::optional<int> best;
  for (int i = 0; i < std::ssize(replicas_); ++i) {
    const State& state = replicas_[i];
    if (any_healthy && !state.latest.healthy) {
      if (now >= state.rests_until && state.load() == 0) return i;  // A trial request.
    } else if ((!best.has_value() || cost(i) < cost(*best)) && has_room(i)) {
      best = i;
    }
  }
  return best;
}

}  // namespace larder::sched
