// The C++ wrapper around a loader plug-in. It opens the plug-in, initialises devices and loads
// models, and makes the calls in the order that loader_api.h promises.

#ifndef LARDER_FLOW_SCHED_PLUGIN_LOADER_H_
#define LARDER_FLOW_SCHED_PLUGIN_LOADER_H_

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/sched/plugin/loader_api.h"
#include "flow/sched/plugin/model_proxy.h"
#include "flow/sched/queues/queue.h"
#include "flow/sched/settings.h"

namespace larder::sched {

// The C++ form of LarderLoadRequest, which documents the fields.
struct LoadRequest {
  std::string model;
  std::string device;
  std::map<std::string, std::string> options;
  std::vector<QueueOptions> input_queues;
  std::vector<QueueOptions> output_queues;
  QueueOptions status_queue;
  bool follows_head = false;
  StageSettings settings;
};

// One plug-in, with the devices that it has initialised and their models. Thread-safe; loads and
// unloads run one at a time.
class Loader : public std::enable_shared_from_this<Loader> {
 public:
  // Returns the existing loader if the library is already open. Error messages name the file.
  // NotFound if the library cannot be opened or lacks the entry point; FailedPrecondition if the
  // file has been replaced while its earlier build is open; otherwise fails as FromFunctions does.
  static absl::StatusOr<std::shared_ptr<Loader>> Open(const std::string& path);

  // Wraps a plug-in that is linked into the program. `owner` is kept alive while the plug-in's code
  // may still be called. FailedPrecondition for another version of the interface or a missing
  // function.
  static absl::StatusOr<std::shared_ptr<Loader>> FromFunctions(
      const LarderLoader* functions, std::shared_ptr<void> owner = nullptr);

  ~Loader() { Finalize(); }

  // Loads a model, and initialises the device at its first use. Fails as the plug-in does, or with
  // Internal if the plug-in breaks the interface's rules. A failure leaves no model handle behind.
  absl::StatusOr<std::unique_ptr<ModelProxy>> Load(const LoadRequest& request);

  // Unloads all models, newest first, and then finalises all devices. May be repeated.
  void Finalize();

 private:
  class Proxy;

  Loader(const LarderLoader& functions, std::shared_ptr<void> owner)
      : functions_(functions), owner_(std::move(owner)) {}

  // These need `mutex_`.
  absl::StatusOr<void*> InitializedDevice(const std::string& name);
  void Unload(Proxy& model);

  const LarderLoader functions_;
  const std::shared_ptr<void> owner_;
  std::mutex mutex_;
  std::vector<std::pair<std::string, void*>> devices_;
  std::vector<Proxy*> models_;
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_PLUGIN_LOADER_H_
