// How a stage joins, merges and shares out its work. docs/reference/scheduler.md explains each
// setting.

#ifndef LARDER_FLOW_SCHED_SETTINGS_H_
#define LARDER_FLOW_SCHED_SETTINGS_H_

#include <chrono>
#include <cstdint>
#include <optional>

namespace larder::sched {

struct Alignment {
  // The most incomplete groups that are held. One more displaces the oldest. If unset, a pipeline
  // makes it its `max_in_flight`.
  std::optional<int64_t> max_groups;
  // From a group's first message to its last.
  std::chrono::microseconds timeout = std::chrono::minutes(10);
  // Whether an expired or displaced group is dropped, rather than passed on as an error.
  bool drop = false;
};

struct Batching {
  // The most rows that requests are merged into; 1 turns merging off. A larger request runs alone.
  int64_t max_rows = 256;
  // How long an idle replica waits for more rows.
  std::chrono::microseconds max_delay{0};
};

enum class Scheduling : uint8_t {
  kDynamic,     // The least loaded healthy replica, going by the replicas' reports.
  kRoundRobin,  // Each replica in turn, whatever it reports.
  kUnreported,  // Likewise, and the replicas send no reports.
};

// All of a stage that is the same on paper, in a StageSpec, and at work, in StageOptions.
struct StageSettings {
  Alignment alignment;
  Batching batching;
  Scheduling scheduling = Scheduling::kDynamic;
  // How long a replica that has failed is avoided, before one request tries it again.
  std::chrono::microseconds rest = std::chrono::seconds(1);
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_SETTINGS_H_
