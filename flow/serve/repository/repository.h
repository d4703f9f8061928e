// The server's model repository. It loads, replaces and unloads the versions of models, and finds
// the version that a request should use.

#ifndef LARDER_FLOW_SERVE_REPOSITORY_REPOSITORY_H_
#define LARDER_FLOW_SERVE_REPOSITORY_REPOSITORY_H_

#include <atomic>
#include <chrono>
#include <cstdint>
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
#include "flow/serve/repository/version_chooser.h"
#include "flow/serve/repository/warm_starts.h"

namespace larder::serve {

// One loaded version of a model, owned by the repository. Thread-safe through a ModelHandle.
struct ServedModel {
  // "version 2", or "version 2 generation 7", with the generations that the model reads now.
  std::string DescribeVersion() const;

  ModelMetadata metadata;
  std::unique_ptr<Service> service;
  bool reads_store = false;
  FileStamps files;
  std::chrono::steady_clock::time_point loaded_at = std::chrono::steady_clock::now();
  // Set to false when a poll finds no generation to read, and back to true when a poll succeeds.
  std::unique_ptr<std::atomic<bool>> has_rows = std::make_unique<std::atomic<bool>>(true);
  // How many hot ids the version's warm start began with.
  std::unique_ptr<std::atomic<int64_t>> warm_start_ids = std::make_unique<std::atomic<int64_t>>();
};

// Keeps a version loaded. Replacing or unloading the version blocks until all its handles are gone,
// so hold a handle only for the length of one request.
using ModelHandle = std::shared_ptr<const ServedModel>;

// At most one version of each model is in service. Thread-safe: loads and unloads run one at a
// time, and do not block requests. A version that goes into service starts warming its caches with
// the hot ids of the version that it replaces, or with the saved hot ids.
class Repository {
 public:
  // The callbacks may run on any thread.
  struct Observer {
    // Called with a line for each version that fails to load, for each Load and Unload, and with
    // the lines of WarmStarts.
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

  // Loads every model: its pinned version, or else the highest that works and that VersionChooser
  // permits. Fails if the models cannot be listed, or if there are some and none loads.
  absl::Status LoadAll();

  // Loads `version`, warms it up, puts it in service and pins it. If `version` is empty,
  // VersionChooser picks the version. Returns when the requests to the previous version have ended.
  //
  // NotFound if there is no such model or version, Unavailable if the model's store does not
  // answer, and otherwise InvalidArgument. A failure changes nothing that is in service, with one
  // exception: if the pin cannot be saved and a restart would undo the load, the new version serves
  // and the error says so.
  absl::Status Load(const std::string& name, const std::string& version = "",
                    const IsAbandoned& is_abandoned = nullptr);

  // Loads `version` again if it is still in service, and leaves the pin alone. Fails as Load does,
  // and also if the version's files or config have changed, since nobody has asked to deploy those
  // changes.
  absl::Status Reload(const std::string& name, const std::string& version);

  // Takes the model out of service, and returns when its requests have ended. NotFound if there is
  // no such model.
  absl::Status Unload(const std::string& name, const IsAbandoned& is_abandoned = nullptr);

  // Returns the version in service. NotFound if there is none, or if `version` is not empty and
  // names another version.
  absl::StatusOr<ModelHandle> Find(std::string_view name, std::string_view version = "") const;

  std::vector<ModelHandle> InService() const;

  // Saves the hot ids of the models in service. Unload saves those of its model.
  void SaveHotIds();

  // False while a model that LoadAll could not load has been neither loaded nor unloaded.
  bool IsReady() const;

  // Every version on disk or in service, in order.
  absl::StatusOr<std::vector<IndexEntry>> Index(bool only_ready) const;

 private:
  // Owns a served model. The destructor waits until the last copy of `handle` is gone, and then
  // unloads the model.
  struct LoadedVersion {
    explicit LoadedVersion(ServedModel served);
    ~LoadedVersion();

    ServedModel model;
    ModelHandle handle;
    std::future<void> released;
  };

  // The end of a load that must come after `load_mutex_` is released. The destructor waits for the
  // old version's requests and unloads that version. Only then does it warm the new version, which
  // needs the old version's share of the cache.
  struct Handover {
    ~Handover();

    Repository& repository;
    const std::string& name;
    bool succeeded = false;
    std::unique_ptr<LoadedVersion> predecessor;
    HotIds hot_ids;
  };

  struct Entry {
    std::unique_ptr<LoadedVersion> current;
    std::string loading;
    // Why each version's last load failed.
    std::map<std::string, std::string> failures;
    bool failed_at_start = false;
  };

  absl::StatusOr<std::unique_lock<std::mutex>> AwaitTurn(const IsAbandoned& is_abandoned);
  // Loads and warms up a version. Unless `required` is null, the version's files must match those
  // stamps.
  absl::StatusOr<std::unique_ptr<LoadedVersion>> Prepare(const std::string& name,
                                                         const std::string& version,
                                                         const FileStamps* required);
  absl::Status LoadFirstThatWorks(Handover& handover, std::vector<std::string>& problems,
                                  std::vector<std::string>& remarks);
  // Empty if the model is not in service.
  std::string VersionInService(const std::string& name) const;
  // These need `load_mutex_`.
  absl::Status SavePin(const std::string& name, const VersionChooser::Choice& choice);
  absl::Status Replace(Handover& handover, const std::string& version,
                       const FileStamps* required = nullptr);

  const ModelFiles files_;
  ServiceHost& host_;
  const Observer observer_;
  const std::string config_path_;
  WarmStarts warm_starts_;
  // Locked before `mutex_`.
  std::mutex load_mutex_;
  VersionChooser chooser_{files_};  // Needs `load_mutex_`.
  std::atomic<int> waiting_ = 0;
  mutable std::mutex mutex_;
  std::map<std::string, Entry, std::less<>> entries_;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_REPOSITORY_REPOSITORY_H_
