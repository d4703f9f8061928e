// Runs an ONNX model, or a pipeline of models, behind the scheduler's queues, and presents the
// whole as one Model. The server and the scoring job both load pipelines through this header.

#ifndef LARDER_FLOW_MODEL_SERVICE_SERVICE_H_
#define LARDER_FLOW_MODEL_SERVICE_SERVICE_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/model/model.h"
#include "flow/model/runtime.h"
#include "flow/model/service/model_paths.h"
#include "flow/sched/pipeline.h"
#include "flow/sched/pipeline_file.h"
#include "flow/sched/pipeline_spec.h"
#include "flow/sched/settings.h"

namespace larder {

// A pipeline that acts as one model. Its tables are the tables of all its ONNX models, named
// "stage/table" if the stage has a name. On a stage with several devices, tables' names end in
// "@DEVICE". Thread-safe. Destruction waits for accepted requests, so it must not happen inside a
// sched::Done callback. A service may outlive its host.
//
// A service differs from a single model in these ways. Prefetch does nothing, and VisitIds fails.
// Run copies its inputs, and is Unavailable once the pipeline has stopped. An error message starts
// with `first_row` instead of adding it to the row's number.
//
// Each ONNX model that reads a store gives every response a note for each generation that the batch
// read. The note is named "generation" or, if the model reads several generations,
// "TABLE/generation". Refresh moves each model separately, so two stages may read different
// generations for one request.
//
// A pipeline's queues carry fixed lists of tensors, so WithInputs refuses optional inputs. Given
// only ranks, it returns a non-owning pointer to this service.
class Service : public Model {
 public:
  // Use the pipeline to submit requests without waiting, to cancel them and to inspect the queues.
  virtual sched::Pipeline& pipeline() const = 0;

  // The error that every run gets since a Refresh found a generation dropped, or OK. It asks no
  // store, but waits for a Refresh that is switching generations.
  virtual absl::Status CheckGenerations() const = 0;
};

struct ServiceOptions {
  // A stage that names another device gets a runtime there with the same options and threads. The
  // caches' sizes are totals over all devices; see ServiceHost::ExpectFiles.
  RuntimeOptions runtime;
  LoadOptions load;
  // The scheduler's settings for an ONNX file, and the defaults for a pipeline file.
  sched::Batching batching;
  int replicas = 1;
  int64_t max_in_flight = 1024;
};

// Loads services, and holds the runtimes and plug-ins that they share. Thread-safe.
class ServiceHost {
 public:
  // Fails as Runtime::Create does.
  static absl::StatusOr<std::unique_ptr<ServiceHost>> Create(ServiceOptions options);

  virtual ~ServiceHost() = default;

  // Loads an ONNX file or a pipeline file. Fails as Runtime::Load, sched::ReadPipelineFile and
  // sched::Pipeline::Create do. The report shows a cache hit only if every model was a hit.
  virtual absl::StatusOr<std::unique_ptr<Service>> Load(const std::string& path,
                                                        LoadReport* report = nullptr) = 0;

  // As Load, for a pipeline that the caller describes. The defaults are not applied to it.
  virtual absl::StatusOr<std::unique_ptr<Service>> LoadPipeline(sched::PipelineSpec spec,
                                                                LoadReport* report = nullptr) = 0;

  // The scheduler's settings in the host's options.
  virtual const sched::PipelineDefaults& defaults() const = 0;
  // The one budget that the runs of all the host's ONNX models share.
  virtual MemoryBudget& work_memory() const = 0;

  // Names the ONNX and pipeline files that will be loaded, so that the devices on which their ONNX
  // models run get equal shares of the caches' sizes. Files that cannot be read are left for Load
  // to report.
  //
  // A cache's size cannot change, so the first successful load fixes the shares, with its own
  // devices and those expected until then. If a size is given in bytes, a later load that needs
  // more devices than there are shares fails with FailedPrecondition.
  virtual void ExpectFiles(absl::Span<const std::string> paths) = 0;

  // Tests the accelerators that the host has opened, and returns the error of a device that no
  // longer works. It waits for the devices, so call it only after a failure.
  virtual absl::Status CheckDevices() const = 0;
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
