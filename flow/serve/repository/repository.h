// The models that a server has in service, and those that it could load.

#ifndef LARDER_FLOW_SERVE_REPOSITORY_REPOSITORY_H_
#define LARDER_FLOW_SERVE_REPOSITORY_REPOSITORY_H_

#include <atomic>
#include <chrono>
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

namespace larder::serve {

struct ServedModel {
  // "version 2", or "version 2 generation 7", as it is now.
  std::string DescribeVersion() const;

  ModelMetadata metadata;
  std::unique_ptr<Service> service;
  bool reads_store = false;
  FileStamps files;
  std::chrono::steady_clock::time_point loaded_at = std::chrono::steady_clock::now();
  // False from when a poll finds no generation to read until one succeeds.
  std::unique_ptr<std::atomic<bool>> has_rows = std::make_unique<std::atomic<bool>>(true);
};

// Keeps a version loaded. Its replacement waits for it, so hold it only for one request.
using Lease = std::shared_ptr<const ServedModel>;

// One version of each model is in service. Thread-safe: loads take turns, and hold up no request.
class Repository {
 public:
  struct Observer {
    // Hears a line for each version that is refused, and for each Load and Unload.
    std::function<void(std::string_view)> log = [](std::string_view) {};
    std::function<void(const LoadReport&)> loaded = [](const LoadReport&) {};
  };

  // Whether the caller of a load or unload has gone. A call that had to wait for its turn is then
  // Cancelled, so that it cannot undo a later one. Past kMaxWaiting, one is ResourceExhausted.
  using IsAbandoned = std::function<bool()>;
  static constexpr int kMaxWaiting = 16;

  // `host` outlives the repository, and the repository its leases. `config_path` is the one in the
  // host's load options.
  Repository(ModelFiles files, ServiceHost& host, Observer observer, std::string config_path = "");

  // Loads every model: its pinned version, or else the highest that works and that VersionChooser
  // permits. Fails if the models cannot be listed, or if there are some and none loads.
  absl::Status LoadAll();

  // Loads and warms up `version` and pins it, or if that is empty, the one that VersionChooser
  // picks, and lets it take over. Returns when the requests to its predecessor have ended. NotFound
  // if there is no such model or version, Unavailable if its store does not answer, and otherwise
  // InvalidArgument. A failure changes nothing that is in service, with one exception: if the pin
  // cannot be saved and a restart would undo the load, the version serves and the error says so.
  absl::Status Load(const std::string& name, const std::string& version = "",
                    const IsAbandoned& is_abandoned = nullptr);

  // Loads `version` afresh if it is still in service, and leaves the pin alone. Fails as Load does,
  // and also if its files or its config have changed, since nobody has asked to deploy those.
  absl::Status Reload(const std::string& name, const std::string& version);

  // Returns when the model's requests have ended. NotFound if there is no such model.
  absl::Status Unload(const std::string& name, const IsAbandoned& is_abandoned = nullptr);

  // NotFound unless `version`, or if that is empty any version, is in service.
  absl::StatusOr<Lease> Find(std::string_view name, std::string_view version = "") const;

  std::vector<Lease> InService() const;

  // False while a model that LoadAll could not load has been neither loaded nor unloaded.
  bool IsReady() const;

  // Every version on disk or in service, in order.
  absl::StatusOr<std::vector<IndexEntry>> Index(bool only_ready) const;

 private:
  // Its destruction waits until the last copy of `lease` is gone, and then unloads.
  struct Tenure {
    explicit Tenure(ServedModel served);
    ~Tenure();

    ServedModel model;
    Lease lease;
    std::future<void> released;
  };

  struct Entry {
    std::unique_ptr<Tenure> current;
    std::string loading;
    // Why each version's last load failed.
    std::map<std::string, std::string> failures;
    bool is_missed = false;
  };

  absl::StatusOr<std::unique_lock<std::mutex>> AwaitTurn(const IsAbandoned& is_abandoned);
  // Unless `required` is null, the model must come from those files.
  absl::StatusOr<std::unique_ptr<Tenure>> Prepare(const std::string& name,
                                                  const std::string& version,
                                                  const FileStamps* required);
  absl::Status LoadFirstThatWorks(const std::string& name, std::vector<std::string>& problems,
                                  std::vector<std::string>& remarks);
  // Empty if the model is not in service.
  std::string VersionInService(const std::string& name) const;
  // These need `load_mutex_`.
  absl::Status SavePin(const std::string& name, const VersionChooser::Choice& choice);
  absl::Status Replace(const std::string& name, const std::string& version,
                       std::unique_ptr<Tenure>& predecessor, const FileStamps* required = nullptr);

  const ModelFiles files_;
  ServiceHost& host_;
  const Observer observer_;
  const std::string config_path_;
  // Taken before `mutex_`.
  std::mutex load_mutex_;
  VersionChooser chooser_{files_};  // Needs `load_mutex_`.
  std::atomic<int> waiting_ = 0;
  mutable std::mutex mutex_;
  std::map<std::string, Entry, std::less<>> entries_;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_REPOSITORY_REPOSITORY_H_
