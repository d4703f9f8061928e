// The statistics that Pipeline::stats returns: the requests in flight, the depth of each queue, and
// the load and health of each replica. They are snapshots, held as plain copyable values.

#ifndef LARDER_FLOW_SCHED_STATS_H_
#define LARDER_FLOW_SCHED_STATS_H_

#include <cstdint>
#include <string>
#include <vector>

namespace larder::sched {

// What a replica puts on its stage's status queue after each batch.
struct ReplicaReport {
  int replica = 0;
  int64_t depth = 0;     // Requests waiting or running.
  int64_t finished = 0;  // Requests finished since the start, with any outcome.
  int64_t batches = 0;   // Runs of the model since the start.
  int64_t last_batch_nanoseconds = 0;
  bool healthy = true;
  // The requests that have run since the start. Summed over those requests: the time from their
  // inputs being ready until their batch began, and the time that their batch took to merge its
  // inputs, to run, and to split its outputs.
  int64_t requests_run = 0;
  int64_t wait_nanoseconds = 0;
  int64_t merge_nanoseconds = 0;
  int64_t run_nanoseconds = 0;
  int64_t split_nanoseconds = 0;
};

struct ReplicaStats {
  std::string device;
  int physical_device = 0;
  // Identifies the loaded model to its loader.
  uint64_t model_id = 0;
  // The replica's latest report. With Scheduling::kUnreported, the counts stay at zero.
  ReplicaReport report;
};

struct StageStats {
  std::string name;
  std::vector<ReplicaStats> replicas;
};

struct QueueStats {
  std::string name;
  int64_t depth = 0;
};

struct PipelineStats {
  // Requests that were accepted and have not ended, wherever they are in the pipeline.
  int64_t in_flight = 0;
  std::vector<QueueStats> queues;
  std::vector<StageStats> stages;
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_STATS_H_
