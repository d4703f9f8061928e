// Loading models through the C interface of loader_api.h.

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

// See LarderLoadRequest.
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
// unloads take turns.
class Loader : public std::enable_shared_from_this<Loader> {
 public:
  // Gives the same loader for a library that is already open. Messages name the file.
  // NotFound if the library cannot be opened or lacks the entry point; FailedPrecondition if the
  // file has been replaced while its earlier build is open; otherwise fails as FromFunctions does.
  static absl::StatusOr<std::shared_ptr<Loader>> Open(const std::string& path);

  // For a plug-in that is linked in. `owner` is kept while its code may still be called.
  // FailedPrecondition for another version of the interface or a missing function.
  static absl::StatusOr<std::shared_ptr<Loader>> FromFunctions(
      const LarderLoader* functions, std::shared_ptr<void> owner = nullptr);

  ~Loader() { Finalize(); }

  // Initialises the device at its first use. Fails as the plug-in does, or with Internal if that
  // breaks the interface's rules, and then leaves no handle behind.
  absl::StatusOr<std::unique_ptr<ModelProxy>> Load(const LoadRequest& request);

  // Unloads all models, newest first, and then finalises all devices. May be repeated.
  void Finalize();

 private:
  class Proxy;

  Loader(const LarderLoader& functions, std::shared_ptr<void> owner)
      : functions_(functions), owner_(std::move(owner)) {}

  // These need the lock.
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
