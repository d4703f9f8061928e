// The settings of a stage: how it joins its inputs, merges requests into batches and spreads them
// over its replicas. docs/reference/scheduler.md explains each setting.
//
// The structs are plain copyable values, safe to read from several threads. Pipeline::Create
// refuses a setting that is out of range.

#ifndef LARDER_FLOW_SCHED_SETTINGS_H_
#define LARDER_FLOW_SCHED_SETTINGS_H_

#include <chrono>
#include <cstdint>
#include <optional>

namespace larder::sched {

// How a stage joins its input queues. The messages of one request, one from each queue, form a
// group.
struct Alignment {
  // The most incomplete groups that a stage holds. A further group displaces the oldest. If this is
  // unset, a pipeline uses its `max_in_flight`.
  std::optional<int64_t> max_groups;
  // The longest time from a group's first message to its last.
  std::chrono::microseconds timeout = std::chrono::minutes(10);
  // Whether an expired or displaced group is dropped, rather than passed on as an error.
  bool drop = false;
};

struct Batching {
  // The most rows in a merged batch; 1 turns merging off. A request with more rows runs alone.
  int64_t max_rows = 256;
  // How long an idle replica waits for more rows.
  std::chrono::microseconds max_delay{0};
};

enum class Scheduling : uint8_t {
  kDynamic,     // The least loaded healthy replica, going by the replicas' reports.
  kRoundRobin,  // Each replica in turn, whatever it reports.
  kUnreported,  // Each replica in turn, and the replicas send no reports.
};

// The settings that a stage's description (StageSpec) and a running stage (StageOptions) share.
struct StageSettings {
  Alignment alignment;
  Batching batching;
  Scheduling scheduling = Scheduling::kDynamic;
  // How long the router avoids a replica that has failed, before sending it one trial request.
  std::chrono::microseconds rest = std::chrono::seconds(1);
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_SETTINGS_H_
