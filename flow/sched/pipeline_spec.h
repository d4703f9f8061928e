// The description of a pipeline: its stages and the queues between them, as a pipeline file states
// them. docs/reference/scheduler.md gives each field's range.
//
// The structs are plain copyable values, safe to read from several threads. Pipeline::Create checks
// them and reports any error.

#ifndef LARDER_FLOW_SCHED_PIPELINE_SPEC_H_
#define LARDER_FLOW_SCHED_PIPELINE_SPEC_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "flow/sched/settings.h"

namespace larder::sched {

class Loader;

// One end of a queue. The tensors of a queue's two ends are matched by position.
struct Port {
  // May be empty for a stage's output, which is then left unconnected.
  std::string queue;
  // The names of the tensors. In a stage's port, an empty list means all of the model's inputs or
  // outputs. In a port of the request or the response, it means the names at the queue's other end.
  std::vector<std::string> tensors;
};

// Describes one stage: which model to load, on which devices, and the names of the stage's queues.
struct StageSpec {
  // The stage's errors start with this name. It may be empty if the pipeline has only one stage.
  std::string name;
  // What the loader is asked to load: as a rule, a path.
  std::string model;
  // A plug-in's shared library, or empty for the built-in loader.
  std::string loader;
  // Passed to the loader as they are.
  std::map<std::string, std::string> options;
  // Each device gets `replicas` replicas. An empty list means the loader's default device, whose
  // name is empty.
  std::vector<std::string> devices;
  int replicas = 1;
  StageSettings settings;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  // If set, this loads the model, and `loader` is only its name. It comes from MakeFunctionLoader.
  std::shared_ptr<Loader> own_loader;
};

// A pipeline with one stage and no ports at all has the inputs and outputs of that stage's model.
struct PipelineSpec {
  std::vector<Port> request;
  std::vector<StageSpec> stages;
  std::vector<Port> response;
  // How many messages each queue holds. `queue_capacities` overrides this for the queues it names.
  int64_t queue_capacity = 16;
  std::map<std::string, int64_t> queue_capacities;
  // The most requests that may be accepted and not yet ended.
  int64_t max_in_flight = 1024;
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_PIPELINE_SPEC_H_
