// Lets the scheduler run ONNX models as pipeline stages, by wrapping Runtime as a sched::Loader.

#ifndef LARDER_FLOW_MODEL_SERVICE_ONNX_LOADER_H_
#define LARDER_FLOW_MODEL_SERVICE_ONNX_LOADER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "base/thread_pool.h"
#include "flow/model/model.h"
#include "flow/model/runtime.h"
#include "flow/model/service/cache_shares.h"
#include "flow/sched/plugin/function_loader.h"

namespace larder {

// Keeps a runtime for each device that a stage names, all on one thread pool. The replicas of a
// model on one device share its weights and tables. Each response has a note for each generation
// that the batch read, in the order of Model::Generations. Thread-safe.
class OnnxLoader : public std::enable_shared_from_this<OnnxLoader> {
 public:
  struct Loaded {
    std::shared_ptr<const Model> model;
    LoadReport report;
  };

  // Divides the caches' sizes among `devices`, where an empty name is the default device. Opens the
  // default device if it is among them, and fails as Runtime::Create does.
  static absl::StatusOr<std::shared_ptr<OnnxLoader>> Create(RuntimeOptions runtime,
                                                            LoadOptions load,
                                                            const std::set<std::string>& devices);

  // The result keeps this object alive.
  std::shared_ptr<sched::Loader> NewLoader();

  // The model is null if no model with this id is loaded here.
  Loaded Find(uint64_t model_id) const;

 private:
  class Registration;

  absl::StatusOr<sched::DeviceFunctions> Initialize(std::string device);
  absl::StatusOr<Runtime*> RuntimeFor(const std::string& device);
  absl::StatusOr<sched::ModelFunctions> Load(Runtime& runtime, const LarderLoadRequest& request);

  RuntimeOptions runtime_options_;
  LoadOptions load_options_;
  CacheShares shares_;
  std::unique_ptr<ThreadPool> own_pool_;
  mutable std::mutex mutex_;
  std::map<std::string, std::unique_ptr<Runtime>> runtimes_;
  std::map<uint64_t, const Registration*> loaded_;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_SERVICE_ONNX_LOADER_H_
