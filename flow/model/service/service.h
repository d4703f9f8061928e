// ONNX models and pipelines of them, behind the scheduler.

#ifndef LARDER_FLOW_MODEL_SERVICE_SERVICE_H_
#define LARDER_FLOW_MODEL_SERVICE_SERVICE_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "flow/model/model.h"
#include "flow/model/runtime.h"
#include "flow/model/service/model_paths.h"
#include "flow/sched/pipeline.h"
#include "flow/sched/settings.h"

namespace larder {

// A pipeline seen as one model. Its tables are those of all its ONNX models, named "stage/table" if
// the stage has a name. Thread-safe. Destruction waits for accepted requests, so it must not happen
// in a sched::Done. It keeps what it needs of its host alive.
//
// Unlike a lone model, it ignores Prefetch, and Run copies its inputs, puts `first_row` before a
// message rather than adding it to the row, and is Unavailable once the pipeline has stopped. On a
// stage with several devices, tables' names end in "@DEVICE".
//
// Each ONNX model that reads a store gives every response a note for each generation that the batch
// read: "generation", or if it reads several, "TABLE/generation". Refresh moves each model by
// itself, so two stages may read different generations for one request.
//
// A pipeline's queues carry fixed lists of tensors, so WithInputs refuses optional inputs. For
// ranks alone it returns this service, without owning it.
class Service : public Model {
 public:
  // To submit requests without waiting, to cancel them and to see the queues.
  virtual sched::Pipeline& pipeline() const = 0;
};

struct ServiceOptions {
  // A stage that names another device gets a runtime there with the same options and threads.
  RuntimeOptions runtime;
  LoadOptions load;
  // For an ONNX file, and for what a pipeline file leaves unsaid.
  sched::Batching batching;
  int replicas = 1;
  int64_t max_in_flight = 1024;
};

// The runtimes and plug-ins that services share. Thread-safe.
class ServiceHost {
 public:
  // Fails as Runtime::Create does.
  static absl::StatusOr<std::unique_ptr<ServiceHost>> Create(ServiceOptions options);

  virtual ~ServiceHost() = default;

  // Loads an ONNX file or a pipeline file. Fails as Runtime::Load, sched::ReadPipelineFile and
  // sched::Pipeline::Create do. The report tells of a hit only if every model was one.
  virtual absl::StatusOr<std::unique_ptr<Service>> Load(const std::string& path,
                                                        LoadReport* report = nullptr) = 0;
};

// Loads one ONNX file or pipeline file into a runtime of its own, which the result keeps alive. An
// ONNX model runs on the caller's thread, with no scheduler. Fails as Runtime::Create and
// ServiceHost::Load do.
absl::StatusOr<std::shared_ptr<const Model>> LoadModelOrPipeline(const std::string& path,
                                                                 const RuntimeOptions& options,
                                                                 const LoadOptions& load = {},
                                                                 LoadReport* report = nullptr);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_SERVICE_SERVICE_H_
