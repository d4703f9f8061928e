#include "flow/serve/repository/repository.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "flow/io/formats/text.h"

namespace larder::serve {
namespace {

std::string Describe(std::string_view name, std::string_view version) {
  return absl::StrCat("model ", Quoted(name), " version ", version);
}

}  // namespace

Repository::LoadedVersion::LoadedVersion(std::unique_ptr<ServedModel> served)
    : model(std::move(served)) {
  auto release = std::make_shared<std::promise<void>>();
  released = release->get_future();
  handle = ModelHandle(model.get(), [release](const ServedModel*) { release->set_value(); });
}

Repository::LoadedVersion::~LoadedVersion() {
  handle.reset();
  released.wait();
}

Repository::Handover::~Handover() {
  retired.clear();
  for (Arrival& arrival : arrived) {
    const auto found = repository.Lookup(arrival.name, arrival.version);
    if (!found.ok()) continue;
    const ServedModel& model = *found->front();
    model.warm_start_ids =
        repository.warm_starts_.Begin(arrival.name, *model.service, std::move(arrival.hot_ids));
  }
}

Repository::Repository(ModelFiles files, ServiceHost& host, Observer observer,
                       std::string config_path, std::string hot_ids_dir)
    : files_(std::move(files)),
      host_(host),
      observer_(std::move(observer)),
      loader_{.files = files_,
              .host = host,
              .config_path = std::move(config_path),
              .find_member = [this](const StepModel& step) -> absl::StatusOr<ModelHandle> {
                LARDER_ASSIGN_OR_RETURN(const auto versions, Lookup(step.name, step.version));
                return versions.back();
              },
              .loaded = observer_.loaded},
      warm_starts_(std::move(hot_ids_dir), observer_.log) {}

absl::Status Repository::LoadAll() {
  LARDER_ASSIGN_OR_RETURN(std::vector<std::string> names, files_.Names());
  // The log lines are buffered, so that a start in which no model loads reports just one error.
  Problems problems;
  std::vector<std::string> remarks;
  // No model is warmed until all are loaded, since each load may change the cache's budget.
  Handover handover{*this};
  const std::scoped_lock turn(load_mutex_);
  for (const std::string& name : PlanStart(std::move(names))) {
    if (StartModel(handover, name, problems, remarks).ok()) continue;
    const std::scoped_lock lock(mutex_);
    entries_[name].failed_at_start = true;
  }
  if (InService().empty() && !problems.empty()) return absl::InvalidArgumentError(problems.front());
  for (const std::string& line : problems) observer_.log(line);
  for (const std::string& line : remarks) observer_.log(line);
  is_starting_ = false;
  return absl::OkStatus();
}

std::vector<std::string> Repository::PlanStart(std::vector<std::string> names) {
  std::vector<std::string> paths;
  std::set<std::string> ensembles;
  for (const std::string& name : names) {
    const absl::StatusOr<VersionChooser::Plan> plan = chooser_.ChooseAtStart(name);
    if (!plan.ok()) continue;
    const bool is_ensemble = !plan->config.steps().empty();
    if (is_ensemble) ensembles.insert(name);
    for (const std::string& version : plan->versions) {
      std::string path = files_.PathOf(name, version, plan->config.model_file_name());
      if (!is_ensemble || IsPipelineFile(path)) paths.push_back(std::move(path));
      if (!plan->serves_all) break;
    }
  }
  host_.ExpectFiles(paths);
  std::ranges::stable_partition(names,
                                [&](const std::string& name) { return !ensembles.contains(name); });
  return names;
}

absl::Status Repository::StartModel(Handover& handover, const std::string& name, Problems& problems,
                                    std::vector<std::string>& remarks) {
  const absl::StatusOr<VersionChooser::Plan> plan = chooser_.ChooseAtStart(name);
  if (!plan.ok()) {
    problems.emplace_back(plan.status().message());
    return plan.status();
  }
  if (plan->needs_first) {
    remarks.push_back(absl::StrCat(Describe(name, plan->versions.front()), " is pinned by ",
                                   files_.PinPathOf(name)));
  }
  return Deploy(handover, name, *plan, problems);
}

absl::Status Repository::CheckStarted() const {
  return is_starting_ ? absl::UnavailableError("the server is still loading its models")
                      : absl::OkStatus();
}

absl::StatusOr<std::unique_lock<std::mutex>> Repository::AwaitTurn(
    const IsAbandoned& is_abandoned) {
  LARDER_RETURN_IF_ERROR(CheckStarted());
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
  Handover handover{*this};
  LARDER_ASSIGN_OR_RETURN(const std::unique_lock<std::mutex> turn, AwaitTurn(is_abandoned));
  LARDER_ASSIGN_OR_RETURN(const VersionChooser::Choice choice,
                          chooser_.ChooseForLoad(name, version, VersionsInService(name)));
  // A member that fails to load is logged here, and then fails the ensemble's load.
  std::vector<std::string> lines;
  for (const StepModel& step : choice.plan.config.steps()) {
    if (!Lookup(step.name).ok() && StartModel(handover, step.name, lines, lines).ok())
      lines.push_back(Describe(step.name, *VersionsInService(step.name).rbegin()) +
                      " is in service");
  }
  for (const std::string& line : lines) observer_.log(line);

  Problems problems;
  absl::Status status = Deploy(handover, name, choice.plan, problems);
  const std::string in_service = Describe(name, choice.version) + " is in service";
  if (status.ok()) {
    SavePin(name, choice, problems);
    RebuildEnsembles(handover, name, choice, problems);
    if (!problems.empty())
      status =
          absl::InvalidArgumentError(in_service + ", but " + absl::StrJoin(problems, "; and "));
  }
  observer_.log(status.ok() ? in_service + (choice.pin.version.empty() ? "" : ", and pinned")
                            : std::string(status.message()));
  return status;
}

void Repository::SavePin(const std::string& name, const VersionChooser::Choice& choice,
                         Problems& problems) {
  const absl::Status saved = chooser_.SavePin(name, choice);
  if (saved.ok()) return;
  if (absl::IsAborted(saved)) {
    problems.push_back(absl::StrCat(saved.message(), "; load the model again"));
  } else if (choice.restart_differs) {
    // A rollback is urgent, so it stays in effect. The error tells the caller that the rollback
    // will not survive a restart.
    problems.push_back(absl::StrCat("only until a restart: ", saved.message()));
  } else {
    observer_.log(absl::StrCat("warning: a restart forgets the pin and the rollbacks of model ",
                               Quoted(name), ": ", saved.message()));
  }
}

absl::Status Repository::Reload(const std::string& name, const std::string& version) {
  Handover handover{*this};
  LARDER_ASSIGN_OR_RETURN(const std::unique_lock<std::mutex> turn, AwaitTurn(nullptr));
  const absl::StatusOr<ModelHandle> model = Find(name, version);
  if (!model.ok()) return absl::OkStatus();
  std::vector<Arrival> arrivals;
  LARDER_ASSIGN_OR_RETURN(arrivals.emplace_back(),
                          Prepare(name, version, (*model)->config, &(*model)->files));
  Install(handover, std::move(arrivals));
  return absl::OkStatus();
}

absl::Status Repository::Deploy(Handover& handover, const std::string& name,
                                const VersionChooser::Plan& plan, Problems& problems) {
  std::vector<Arrival> arrivals;
  absl::Status failure;
  for (const std::string& version : plan.versions) {
    absl::StatusOr<Arrival> arrival = Prepare(name, version, plan.config);
    if (arrival.ok()) {
      arrivals.push_back(*std::move(arrival));
      if (!plan.serves_all) break;
      continue;
    }
    failure = arrival.status();
    problems.emplace_back(failure.message());
    if (plan.needs_first && arrivals.empty()) break;
  }
  if (arrivals.empty()) return failure;
  // A planned version that failed to load again stays in service as it was.
  const VersionSet planned = plan.serves_all
                                 ? VersionSet(plan.versions.begin(), plan.versions.end())
                                 : VersionSet{arrivals.front().version};
  Install(handover, std::move(arrivals), &planned);
  return absl::OkStatus();
}

absl::StatusOr<Repository::Arrival> Repository::Prepare(const std::string& name,
                                                        const std::string& version,
                                                        const TritonConfig& config,
                                                        const FileStamps* required) {
  {
    const std::scoped_lock lock(mutex_);
    entries_[name].loading = version;
  }
  Arrival arrival = {.name = name, .version = version};
  // The ids are collected before the new version's tables take any of the old version's room.
  if (const auto same = Lookup(name, version); same.ok()) {
    arrival.hot_ids = same->front()->service->CollectHotIds();
  } else if (const ModelHandle busiest = BusiestVersion(name)) {
    arrival.hot_ids = busiest->service->CollectHotIds();
  }
  absl::StatusOr<std::unique_ptr<ServedModel>> model =
      loader_.Load(name, version, config, required);
  CheckDevicesAfter(model.status());

  const std::scoped_lock lock(mutex_);
  Entry& entry = entries_[name];
  entry.loading.clear();
  if (const absl::Status& cause = model.status(); !cause.ok()) {
    entry.failures[version] = Printable(cause.message());
    const bool is_passing = absl::IsUnavailable(cause) || absl::IsDeadlineExceeded(cause);
    return absl::Status(
        is_passing ? absl::StatusCode::kUnavailable : absl::StatusCode::kInvalidArgument,
        absl::StrCat(Describe(name, version), " is not loaded: ", cause.message()));
  }
  entry.failures.erase(version);
  arrival.model = *std::move(model);
  return arrival;
}

// The arrivals are versions of one model. Unless `only` is null, the model's versions that are not
// in that set leave service at the same moment.
void Repository::Install(Handover& handover, std::vector<Arrival> arrivals,
                         const VersionSet* only) {
  const std::scoped_lock lock(mutex_);
  Entry& entry = entries_[arrivals.front().name];
  entry.failed_at_start = false;
  for (Arrival& arrival : arrivals) {
    handover.retired.push_back(
        std::exchange(entry.in_service[arrival.version],
                      std::make_unique<LoadedVersion>(std::move(arrival.model))));
    handover.arrived.push_back(std::move(arrival));
  }
  for (auto next = entry.in_service.begin(); only != nullptr && next != entry.in_service.end();) {
    const auto served = next++;
    if (!only->contains(served->first))
      handover.retired.push_back(std::move(entry.in_service.extract(served).mapped()));
  }
}

void Repository::Retire(Handover& handover, const std::string& name, const std::string& version) {
  {
    const std::scoped_lock lock(mutex_);
    handover.retired.push_back(std::move(entries_[name].in_service.extract(version).mapped()));
  }
  observer_.log(Describe(name, version) + " is unloaded");
}

std::vector<ModelHandle> Repository::EnsemblesUsing(const std::string& name) const {
  std::vector<ModelHandle> ensembles = InService();
  std::erase_if(ensembles, [&](const ModelHandle& model) {
    return std::ranges::count(model->members, name, &StepModel::name) == 0;
  });
  return ensembles;
}

void Repository::RebuildEnsembles(Handover& handover, const std::string& name,
                                  const VersionChooser::Choice& choice, Problems& problems) {
  // An ensemble that kept its old steps may use a version that the pin knows nothing of.
  const auto is_rolled_back = [&](const StepModel& member) {
    return member.name == name && (choice.pin.rolled_back.contains(member.version) ||
                                   VersionOrder()(choice.version, member.version));
  };
  for (const ModelHandle& old : EnsemblesUsing(name)) {
    const ModelMetadata& ensemble = old->metadata;
    absl::StatusOr<Arrival> arrival = Prepare(ensemble.name, ensemble.version, old->config);
    if (arrival.ok()) {
      std::vector<Arrival> arrivals;
      arrivals.push_back(*std::move(arrival));
      Install(handover, std::move(arrivals));
      continue;
    }
    const bool must_stop = std::ranges::any_of(old->members, is_rolled_back);
    if (must_stop) Retire(handover, ensemble.name, ensemble.version);
    problems.push_back(absl::StrCat(
        "the ensemble ", Quoted(ensemble.name),
        must_stop ? " is unloaded: " : " keeps its old steps: ", arrival.status().message()));
  }
}

absl::Status Repository::Unload(const std::string& name, const IsAbandoned& is_abandoned) {
  const absl::Status on_disk = files_.Versions(name).status();
  Handover handover{*this};
  std::vector<ModelHandle> to_save;
  {
    LARDER_ASSIGN_OR_RETURN(const std::unique_lock<std::mutex> turn, AwaitTurn(is_abandoned));
    if (ModelHandle busiest = BusiestVersion(name)) to_save.push_back(std::move(busiest));
    for (const ModelHandle& ensemble : EnsemblesUsing(name)) {
      to_save.push_back(ensemble);
      Retire(handover, ensemble->metadata.name, ensemble->metadata.version);
    }
    // The lowest goes first, so that no request without a version falls back to a lower version.
    for (const std::string& version : VersionsInService(name)) Retire(handover, name, version);
    const std::scoped_lock lock(mutex_);
    if (entries_.erase(name) == 0) return on_disk;
  }
  for (const ModelHandle& model : to_save) warm_starts_.Save(model->metadata.name, *model->service);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<ModelHandle>> Repository::Lookup(std::string_view name,
                                                            std::string_view version) const {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(name);
  if (found == entries_.end() || found->second.in_service.empty())
    return absl::NotFoundError(absl::StrCat("no model ", Quoted(name), " is loaded"));
  const auto& in_service = found->second.in_service;
  std::vector<ModelHandle> handles;
  for (const auto& [number, loaded] : in_service) {
    if (version.empty() || version == number) handles.push_back(loaded->handle);
  }
  if (!handles.empty()) return handles;
  const auto numbers = std::views::keys(in_service);
  return absl::NotFoundError(
      absl::StrCat(Describe(name, absl::StrJoin(numbers.begin(), numbers.end(), " and ")),
                   in_service.size() == 1 ? " is" : " are", " in service, not ", Quoted(version)));
}

absl::StatusOr<std::vector<ModelHandle>> Repository::FindAll(std::string_view name,
                                                             std::string_view version) const {
  LARDER_RETURN_IF_ERROR(CheckStarted());
  return Lookup(name, version);
}

absl::StatusOr<ModelHandle> Repository::Find(std::string_view name,
                                             std::string_view version) const {
  LARDER_ASSIGN_OR_RETURN(std::vector<ModelHandle> versions, FindAll(name, version));
  return std::move(versions.back());
}

std::vector<ModelHandle> Repository::InService() const {
  std::vector<ModelHandle> handles;
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, entry] : entries_) {
    for (const auto& [version, loaded] : entry.in_service) handles.push_back(loaded->handle);
  }
  return handles;
}

VersionSet Repository::VersionsInService(const std::string& name) const {
  VersionSet versions;
  for (const ModelHandle& model : Lookup(name).value_or(std::vector<ModelHandle>()))
    versions.insert(model->metadata.version);
  return versions;
}

ModelHandle Repository::BusiestVersion(const std::string& name) const {
  const absl::StatusOr<std::vector<ModelHandle>> versions = Lookup(name);
  if (!versions.ok()) return nullptr;
  return std::ranges::max(*versions, {},
                          [](const ModelHandle& model) { return CachedLookups(*model->service); });
}

// One handle at a time, since a handle holds up the replacement of its model.
void Repository::SaveHotIds() {
  std::set<std::string> names;
  for (const ModelHandle& model : InService()) names.insert(model->metadata.name);
  for (const std::string& name : names) {
    if (const ModelHandle model = BusiestVersion(name)) warm_starts_.Save(name, *model->service);
  }
}

void Repository::CheckDevicesAfter(const absl::Status& failure) {
  if (!absl::IsInternal(failure) || !is_live_) return;
  const absl::Status devices = host_.CheckDevices();
  if (!devices.ok() && is_live_.exchange(false))
    observer_.log(absl::StrCat("the server must be restarted: ", devices.message()));
}

bool Repository::IsReady() const {
  const std::vector<ModelHandle> models = InService();
  const auto can_serve = [](const ModelHandle& model) { return model->WhyNotReady().empty(); };
  if (is_starting_ || !is_live_ || models.empty() || !std::ranges::all_of(models, can_serve))
    return false;
  const std::scoped_lock lock(mutex_);
  return std::ranges::none_of(entries_,
                              [](const auto& entry) { return entry.second.failed_at_start; });
}

absl::StatusOr<std::vector<IndexEntry>> Repository::Index(bool only_ready) const {
  std::map<std::string, std::map<std::string, IndexEntry, VersionOrder>> known;
  LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> names, files_.Names());
  for (const std::string& name : names) {
    for (const std::string& version : files_.Versions(name).value_or(VersionSet()))
      known[name][version] = {name, version, "UNAVAILABLE", "unloaded"};
  }
  const std::vector<ModelHandle> models = InService();
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [name, entry] : entries_) {
      for (auto& [version, listed] : known[name]) {
        if (entry.failures.contains(version)) listed.reason = entry.failures.at(version);
        if (entry.loading == version) listed = {name, version, "LOADING", ""};
      }
    }
  }
  for (const ModelHandle& model : models) {
    const ModelMetadata& served = model->metadata;
    IndexEntry& listed = known[served.name][served.version];
    std::string reason = is_live_ ? model->WhyNotReady() : "a device has failed";
    if (is_starting_) {
      listed = {served.name, served.version, "LOADING", ""};
    } else if (reason.empty() || listed.state != "LOADING") {
      listed = {served.name, served.version, reason.empty() ? "READY" : "UNAVAILABLE", reason};
    }
  }
  std::vector<IndexEntry> index;
  for (auto& [name, versions] : known) {
    for (auto& [version, listed] : versions) {
      if (!only_ready || listed.state == "READY") index.push_back(std::move(listed));
    }
  }
  return index;
}

}  // namespace larder::serve
