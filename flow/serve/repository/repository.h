// The server's model repository. It loads, replaces and unloads the versions of models, and finds
// the version that a request should use.

#ifndef LARDER_FLOW_SERVE_REPOSITORY_REPOSITORY_H_
#define LARDER_FLOW_SERVE_REPOSITORY_REPOSITORY_H_

#include <atomic>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flow/model/service/service.h"
#include "flow/serve/protocol/messages.h"
#include "flow/serve/repository/file_stamps.h"
#include "flow/serve/repository/model_files.h"
#include "flow/serve/repository/served_model.h"
#include "flow/serve/repository/version_chooser.h"
#include "flow/serve/repository/version_loader.h"
#include "flow/serve/repository/warm_starts.h"

namespace larder::serve {

// One version of each model is in service, or all the versions that its policy asks for. An
// ensemble follows the versions in service of its members. A version that goes into service starts
// warming its caches with the hot ids of a version that served before it, or with the saved hot
// ids. Thread-safe: loads and unloads run one at a time, and do not block requests.
class Repository {
 public:
  // The callbacks may run on any thread.
  struct Observer {
    // Called with a line for each version that fails to load, for each Load and Unload, for a
    // failed device, and with the lines of WarmStarts.
    std::function<void(std::string_view)> log = [](std::string_view) {};
    std::function<void(const LoadReport&)> loaded = [](const LoadReport&) {};
  };

  // Returns whether the client that asked for a load or unload has gone. If so, a call that had to
  // wait for its turn fails with Cancelled, so that it cannot undo a later call.
  using IsAbandoned = std::function<bool()>;
  // The most loads and unloads that may wait for their turn. Further calls are ResourceExhausted.
  static constexpr int kMaxWaiting = 16;

  // `host` must outlive the repository, and the repository must outlive its handles. `config_path`
  // must equal the config path in the host's load options. Hot ids are saved in `hot_ids_dir`,
  // unless that is empty.
  Repository(ModelFiles files, ServiceHost& host, Observer observer, std::string config_path = "",
             std::string hot_ids_dir = "");

  // Until LoadAll has succeeded, makes Find, FindAll, Load and Unload fail with Unavailable. A
  // client then cannot take a model that is still loading for a model that does not exist.
  void RefuseCallsUntilLoaded() { is_starting_ = true; }

  // Loads every model: the versions that VersionChooser picks, as far as they work. Fails if the
  // models cannot be listed, or if there are some and none loads.
  absl::Status LoadAll();

  // Loads `version`, warms it up, puts it in service and pins it. If `version` is empty,
  // VersionChooser picks the version. The lower versions that the policy asks for are loaded too,
  // as are an ensemble's members that are not in service, and the ensembles that use the model.
  // Returns when the requests to the previous versions have ended.
  //
  // NotFound if there is no such model or version, Unavailable if the model's store does not
  // answer, and otherwise InvalidArgument. If the chosen version fails to load, whatever was in
  // service stays. If a later step fails, the version serves and the error says "is in service,
  // but".
  absl::Status Load(const std::string& name, const std::string& version = "",
                    const IsAbandoned& is_abandoned = nullptr);

  // Loads `version` again if it is still in service, with the same config.pbtxt as before, and
  // leaves the pin alone. Fails as Load does, and also if the version's files or config have
  // changed, since nobody has asked to deploy those changes.
  absl::Status Reload(const std::string& name, const std::string& version);

  // Takes the model, and the ensembles that use it, out of service, and returns when their requests
  // have ended. NotFound if there is no such model.
  absl::Status Unload(const std::string& name, const IsAbandoned& is_abandoned = nullptr);

  // Returns `version` or, if that is empty, the highest version in service. NotFound if that
  // version is not in service.
  absl::StatusOr<ModelHandle> Find(std::string_view name, std::string_view version = "") const;

  // As Find, but an empty `version` gives all of the model's versions in service, lowest first.
  absl::StatusOr<std::vector<ModelHandle>> FindAll(std::string_view name,
                                                   std::string_view version = "") const;

  // In the order of names, and then of versions.
  std::vector<ModelHandle> InService() const;

  // Saves the hot ids of the models in service. Unload saves those of its model.
  void SaveHotIds();

  // Call this with each error from running or refreshing a model. If the error may be a device's,
  // it tests the devices for IsLive, and waits for them.
  void CheckDevicesAfter(const absl::Status& failure);

  // False for good once a device has failed in a way that only a restart repairs.
  bool IsLive() const { return is_live_; }

  // True if the repository is live and has a model in service, and every version in service can
  // answer. False also while a model that LoadAll could not load has been neither loaded nor
  // unloaded.
  bool IsReady() const;

  // Every version on disk or in service, in order.
  absl::StatusOr<std::vector<IndexEntry>> Index(bool only_ready) const;

 private:
  // Owns a served model. The destructor waits until the last copy of `handle` is gone, and then
  // unloads the model.
  struct LoadedVersion {
    explicit LoadedVersion(std::unique_ptr<ServedModel> served);
    ~LoadedVersion();

    std::unique_ptr<ServedModel> model;
    ModelHandle handle;
    std::future<void> released;
  };

  // A version on its way into service, with the hot ids that it inherits.
  struct Arrival {
    std::string name;
    std::string version;
    HotIds hot_ids;
    // Null once the version is in service.
    std::unique_ptr<ServedModel> model;
  };

  // The end of a load or unload, which must come after `load_mutex_` is released. The destructor
  // waits for the old versions' requests and unloads those versions. Only then does it warm the new
  // versions, which need the old versions' share of the cache.
  struct Handover {
    ~Handover();

    Repository& repository;
    std::vector<std::unique_ptr<LoadedVersion>> retired;
    std::vector<Arrival> arrived;
  };

  struct Entry {
    std::map<std::string, std::unique_ptr<LoadedVersion>, VersionOrder> in_service;
    std::string loading;
    // Why each version's last load failed.
    std::map<std::string, std::string> failures;
    bool failed_at_start = false;
  };

  // The messages of failures that did not stop the work.
  using Problems = std::vector<std::string>;

  absl::Status CheckStarted() const;
  absl::StatusOr<std::unique_lock<std::mutex>> AwaitTurn(const IsAbandoned& is_abandoned);
  // As FindAll, but also during the start.
  absl::StatusOr<std::vector<ModelHandle>> Lookup(std::string_view name,
                                                  std::string_view version = "") const;
  VersionSet VersionsInService(const std::string& name) const;
  // The version whose hot ids stand for the model, or null if the model is not in service.
  ModelHandle BusiestVersion(const std::string& name) const;

  // These need `load_mutex_`.
  //
  // Tells the host which files will be loaded, and returns the models with the ensembles last.
  std::vector<std::string> PlanStart(std::vector<std::string> names);
  // Loads a model as at start-up, which changes no pin.
  absl::Status StartModel(Handover& handover, const std::string& name, Problems& problems,
                          std::vector<std::string>& remarks);
  // Loads the planned versions, and switches to them all at once. Fails, and changes nothing, if a
  // required version or every version fails to load. Each failure is added to `problems`.
  absl::Status Deploy(Handover& handover, const std::string& name, const VersionChooser::Plan& plan,
                      Problems& problems);
  absl::StatusOr<Arrival> Prepare(const std::string& name, const std::string& version,
                                  const TritonConfig& config, const FileStamps* required = nullptr);
  void Install(Handover& handover, std::vector<Arrival> arrivals, const VersionSet* only = nullptr);
  void Retire(Handover& handover, const std::string& name, const std::string& version);
  // The ensembles in service that have the model as a member.
  std::vector<ModelHandle> EnsemblesUsing(const std::string& name) const;
  // Moves the ensembles that use the model to its versions in service.
  void RebuildEnsembles(Handover& handover, const std::string& name,
                        const VersionChooser::Choice& choice, Problems& problems);
  void SavePin(const std::string& name, const VersionChooser::Choice& choice, Problems& problems);

  const ModelFiles files_;
  ServiceHost& host_;
  const Observer observer_;
  const VersionLoader loader_;
  WarmStarts warm_starts_;
  std::atomic<bool> is_starting_ = false;
  std::atomic<bool> is_live_ = true;
  // Locked before `mutex_`.
  std::mutex load_mutex_;
  VersionChooser chooser_{files_};  // Needs `load_mutex_`.
  std::atomic<int> waiting_ = 0;
  mutable std::mutex mutex_;
  std::map<std::string, Entry, std::less<>> entries_;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_REPOSITORY_REPOSITORY_H_
