// A graph of stages, as a pipeline file describes it. docs/reference/scheduler.md gives each
// field's range.

#ifndef LARDER_FLOW_SCHED_PIPELINE_SPEC_H_
#define LARDER_FLOW_SCHED_PIPELINE_SPEC_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "flow/sched/settings.h"

namespace larder::sched {

// One end of a queue. The tensors of a queue's two ends are matched by position.
struct Port {
  // May be empty for a stage's output, which is then left unconnected.
  std::string queue;
  // Empty means, for a stage, all of its model's inputs or outputs, and for the request or the
  // response, the names at the other end.
  std::vector<std::string> tensors;
};

// A stage before its model is loaded: what to load and where, and its queues by name.
struct StageSpec {
  // Errors start with it. It may be empty if the stage is the only one.
  std::string name;
  // What the loader is asked to load: as a rule, a path.
  std::string model;
  // A plug-in's shared library, or empty for the built-in loader.
  std::string loader;
  // Passed to the loader as they are.
  std::map<std::string, std::string> options;
  // Each device gets `replicas` replicas. None means one with the empty name: the loader's default.
  std::vector<std::string> devices;
  int replicas = 1;
  StageSettings settings;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

// If there is one stage and no port at all, the pipeline takes and gives what its model does.
struct PipelineSpec {
  std::vector<Port> request;
  std::vector<StageSpec> stages;
  std::vector<Port> response;
  // How many messages each queue holds, and the exceptions by name.
  int64_t queue_capacity = 16;
  std::map<std::string, int64_t> queue_capacities;
  // The most requests that may be accepted and not yet ended.
  int64_t max_in_flight = 1024;
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_PIPELINE_SPEC_H_
