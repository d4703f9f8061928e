#include "flow/serve/repository/repository.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/formats/text.h"
#include "flow/serve/repository/warm_up.h"

namespace larder::serve {
namespace {

std::string Describe(std::string_view name, std::string_view version) {
  return absl::StrCat("model ", Quoted(name), " version ", version);
}

}  // namespace

std::string ServedModel::DescribeVersion() const {
  std::string text = "version " + metadata.version;
  std::string_view separator = " generation ";
  for (const GenerationReport& generation : service->Generations())
    absl::StrAppend(&text, std::exchange(separator, ", "), generation.number);
  return text;
}

Repository::LoadedVersion::LoadedVersion(ServedModel served) : model(std::move(served)) {
  auto release = std::make_shared<std::promise<void>>();
  released = release->get_future();
  handle = ModelHandle(&model, [release](const ServedModel*) { release->set_value(); });
}

Repository::LoadedVersion::~LoadedVersion() {
  handle.reset();
  released.wait();
}

Repository::Handover::~Handover() {
  predecessor.reset();
  if (!succeeded) return;
  const ModelHandle model = repository.Find(name).value_or(nullptr);
  if (model == nullptr) return;
  *model->warm_start_ids = repository.warm_starts_.Begin(name, *model->service, std::move(hot_ids));
}

Repository::Repository(ModelFiles files, ServiceHost& host, Observer observer,
                       std::string config_path, std::string hot_ids_dir)
    : files_(std::move(files)),
      host_(host),
      observer_(std::move(observer)),
      config_path_(std::move(config_path)),
      warm_starts_(std::move(hot_ids_dir), observer_.log) {}

absl::Status Repository::LoadAll() {
  LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> names, files_.Names());
  // The log lines are buffered, so that a start in which no model loads reports just one error.
  std::vector<std::string> problems;
  std::vector<std::string> remarks;
  // No model is warmed until all are loaded, since each load may change the cache's budget.
  std::deque<Handover> handovers;
  for (const std::string& name : names) {
    if (LoadFirstThatWorks(handovers.emplace_back(*this, name), problems, remarks).ok()) continue;
    const std::scoped_lock lock(mutex_);
    entries_[name].failed_at_start = true;
  }
  if (InService().empty() && !problems.empty()) return absl::InvalidArgumentError(problems.front());
  for (const std::string& line : problems) observer_.log(line);
  for (const std::string& line : remarks) observer_.log(line);
  return absl::OkStatus();
}

absl::Status Repository::LoadFirstThatWorks(Handover& handover, std::vector<std::string>& problems,
                                            std::vector<std::string>& remarks) {
  const std::string& name = handover.name;
  const std::scoped_lock one_load(load_mutex_);
  const absl::StatusOr<VersionChooser::AtStart> choice = chooser_.ChooseAtStart(name);
  absl::Status status = choice.status();
  if (!status.ok()) {
    problems.emplace_back(status.message());
    return status;
  }
  if (choice->is_pinned) {
    remarks.push_back(absl::StrCat(Describe(name, choice->versions.front()), " is pinned by ",
                                   files_.PinPathOf(name)));
  }
  for (const std::string& version : choice->versions) {
    status = Replace(handover, version);
    if (status.ok()) break;
    problems.emplace_back(status.message());
  }
  return status;
}

absl::StatusOr<std::unique_lock<std::mutex>> Repository::AwaitTurn(
    const IsAbandoned& is_abandoned) {
  std::unique_lock turn(load_mutex_, std::try_to_lock);
  if (turn.owns_lock()) return turn;
  if (++waiting_ <= kMaxWaiting) turn.lock();
  --waiting_;
  if (!turn.owns_lock())
    return absl::ResourceExhaustedError("too many loads and unloads are waiting");
  if (is_abandoned && is_abandoned()) return absl::CancelledError("the caller has gone");
  return turn;
}

absl::Status Repository::Load(const std::string& name, const std::string& version,
                              const IsAbandoned& is_abandoned) {
  Handover handover{*this, name};
  LARDER_ASSIGN_OR_RETURN(const std::unique_lock<std::mutex> turn, AwaitTurn(is_abandoned));
  LARDER_ASSIGN_OR_RETURN(const VersionChooser::Choice choice,
                          chooser_.ChooseForLoad(name, version, VersionInService(name)));
  absl::Status status = Replace(handover, choice.version);
  if (status.ok()) status = SavePin(name, choice);
  const char* const outcome =
      choice.pin.version.empty() ? " is in service" : " is in service, and pinned";
  observer_.log(status.ok() ? Describe(name, choice.version) + outcome
                            : std::string(status.message()));
  return status;
}

std::string Repository::VersionInService(const std::string& name) const {
  const absl::StatusOr<ModelHandle> model = Find(name);
  return model.ok() ? (*model)->metadata.version : "";
}

absl::Status Repository::SavePin(const std::string& name, const VersionChooser::Choice& choice) {
  const absl::Status saved = chooser_.SavePin(name, choice);
  if (saved.ok()) return absl::OkStatus();
  if (absl::IsAborted(saved)) {
    return absl::InvalidArgumentError(absl::StrCat(Describe(name, choice.version),
                                                   " is in service, but ", saved.message(),
                                                   "; load the model again"));
  }
  // A rollback is urgent, so it stays in effect. The error tells the caller that the rollback will
  // not survive a restart.
  if (choice.restart_differs) {
    return absl::InvalidArgumentError(
        absl::StrCat(Describe(name, choice.version),
                     " is in service, but only until a restart: ", saved.message()));
  }
  observer_.log(absl::StrCat("warning: a restart forgets the pin and the rollbacks of model ",
                             Quoted(name), ": ", saved.message()));
  return absl::OkStatus();
}

absl::Status Repository::Reload(const std::string& name, const std::string& version) {
  Handover handover{*this, name};
  LARDER_ASSIGN_OR_RETURN(const std::unique_lock<std::mutex> turn, AwaitTurn(nullptr));
  const absl::StatusOr<ModelHandle> model = Find(name, version);
  if (!model.ok()) return absl::OkStatus();
  return Replace(handover, version, &(*model)->files);
}

absl::Status Repository::Replace(Handover& handover, const std::string& version,
                                 const FileStamps* required) {
  const std::string& name = handover.name;
  {
    const std::scoped_lock lock(mutex_);
    entries_[name].loading = version;
  }
  // Before the new version's tables take any of the old version's room.
  if (const absl::StatusOr<ModelHandle> old = Find(name); old.ok())
    handover.hot_ids = (*old)->service->CollectHotIds();
  absl::StatusOr<std::unique_ptr<LoadedVersion>> successor = Prepare(name, version, required);

  const std::scoped_lock lock(mutex_);
  Entry& entry = entries_[name];
  entry.loading.clear();
  if (const absl::Status& cause = successor.status(); !cause.ok()) {
    entry.failures[version] = Printable(cause.message());
    const bool is_passing = absl::IsUnavailable(cause) || absl::IsDeadlineExceeded(cause);
    return {is_passing ? absl::StatusCode::kUnavailable : absl::StatusCode::kInvalidArgument,
            absl::StrCat(Describe(name, version), " is not loaded: ", cause.message())};
  }
  handover.predecessor = std::exchange(entry.current, *std::move(successor));
  handover.succeeded = true;
  entry.failures.erase(version);
  entry.failed_at_start = false;
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Repository::LoadedVersion>> Repository::Prepare(
    const std::string& name, const std::string& version, const FileStamps* required) {
  const std::string path = files_.PathOf(name, version);
  FileStamps files = StampFiles(path, config_path_);
  if (required != nullptr) LARDER_RETURN_IF_ERROR(CheckSameFiles(*required, files));
  LoadReport report;
  LARDER_ASSIGN_OR_RETURN(std::unique_ptr<Service> service, host_.Load(path, &report));
  // A link may have been repointed during the load.
  if (required != nullptr)
    LARDER_RETURN_IF_ERROR(CheckSameFiles(*required, StampFiles(path, config_path_)));
  observer_.loaded(report);
  LARDER_RETURN_IF_ERROR(WarmUp(*service, path));
  ModelMetadata metadata = {.name = name,
                            .version = version,
                            .platform = IsPipelineFile(path) ? "larder_pipeline" : "onnx_onnxv1",
                            .inputs = service->signature().inputs,
                            .outputs = service->signature().outputs};
  const bool reads_store = !service->Generations().empty();
  return std::make_unique<LoadedVersion>(
      ServedModel{std::move(metadata), std::move(service), reads_store, std::move(files)});
}

absl::Status Repository::Unload(const std::string& name, const IsAbandoned& is_abandoned) {
  const absl::Status on_disk = files_.Versions(name).status();
  std::unique_ptr<LoadedVersion> retired;
  {
    LARDER_ASSIGN_OR_RETURN(const std::unique_lock<std::mutex> turn, AwaitTurn(is_abandoned));
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.find(name);
    if (found == entries_.end()) return on_disk;
    retired = std::move(found->second.current);
    entries_.erase(found);
  }
  if (retired == nullptr) return absl::OkStatus();
  warm_starts_.Save(name, *retired->model.service);
  observer_.log(Describe(name, retired->model.metadata.version) + " is unloaded");
  return absl::OkStatus();
}

absl::StatusOr<ModelHandle> Repository::Find(std::string_view name,
                                             std::string_view version) const {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(name);
  if (found == entries_.end() || found->second.current == nullptr) {
    return absl::NotFoundError(absl::StrCat("no model ", Quoted(name), " is loaded"));
  }
  const ModelHandle& handle = found->second.current->handle;
  if (!version.empty() && version != handle->metadata.version) {
    return absl::NotFoundError(absl::StrCat(Describe(name, handle->metadata.version),
                                            " is in service, not ", Quoted(version)));
  }
  return handle;
}

std::vector<ModelHandle> Repository::InService() const {
  std::vector<ModelHandle> handles;
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, entry] : entries_) {
    if (entry.current != nullptr) handles.push_back(entry.current->handle);
  }
  return handles;
}

// One handle at a time, since a handle holds up the replacement of its model.
void Repository::SaveHotIds() {
  std::vector<std::string> names;
  for (const ModelHandle& model : InService()) names.push_back(model->metadata.name);
  for (const std::string& name : names) {
    if (const absl::StatusOr<ModelHandle> model = Find(name); model.ok())
      warm_starts_.Save(name, *(*model)->service);
  }
}

bool Repository::IsReady() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::none_of(entries_,
                              [](const auto& entry) { return entry.second.failed_at_start; });
}

absl::StatusOr<std::vector<IndexEntry>> Repository::Index(bool only_ready) const {
  std::map<std::string, VersionSet> known;
  LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> names, files_.Names());
  for (const std::string& name : names) {
    const absl::StatusOr<VersionSet> versions = files_.Versions(name);
    if (versions.ok()) known[name].insert(versions->begin(), versions->end());
  }
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, entry] : entries_) {
    if (entry.current != nullptr) known[name].insert(entry.current->model.metadata.version);
  }
  std::vector<IndexEntry> index;
  const Entry untouched;
  for (const auto& [name, versions] : known) {
    const Entry& entry = entries_.contains(name) ? entries_.at(name) : untouched;
    for (const std::string& version : versions) {
      const bool is_current = entry.current && entry.current->model.metadata.version == version;
      const bool is_ready = is_current && entry.current->model.has_rows->load();
      if (only_ready && !is_ready) continue;
      IndexEntry listed = {name, version, "UNAVAILABLE", "unloaded"};
      if (is_ready || entry.loading == version) {
        listed = {name, version, is_ready ? "READY" : "LOADING", ""};
      } else if (is_current) {
        listed.reason = "its store has no generation for it";
      } else if (entry.failures.contains(version)) {
        listed.reason = entry.failures.at(version);
      }
      index.push_back(std::move(listed));
    }
  }
  return index;
}

}  // namespace larder::serve
