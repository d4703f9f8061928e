#include "tools/serve/repository.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "tools/formats/text.h"
#include "tools/serve/version_pin.h"
#include "tools/serve/warm_up.h"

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

Repository::Tenure::Tenure(ServedModel served) : model(std::move(served)) {
  auto release = std::make_shared<std::promise<void>>();
  released = release->get_future();
  lease = Lease(&model, [release](const ServedModel*) { release->set_value(); });
}

Repository::Tenure::~Tenure() {
  lease.reset();
  released.wait();
}

Repository::Repository(ModelFiles files, ServiceHost& host, Observer observer)
    : files_(std::move(files)), host_(host), observer_(std::move(observer)) {}

absl::Status Repository::LoadAll() {
  LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> names, files_.Names());
  // Held back, so that a start that fails altogether is one line.
  std::vector<std::string> problems;
  std::vector<std::string> remarks;
  for (const std::string& name : names) {
    if (LoadFirstThatWorks(name, problems, remarks).ok()) continue;
    const std::scoped_lock lock(mutex_);
    entries_[name].is_missed = true;
  }
  if (InService().empty() && !problems.empty()) return absl::InvalidArgumentError(problems.front());
  for (const std::string& line : problems) observer_.log(line);
  for (const std::string& line : remarks) observer_.log(line);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> Repository::VersionsAtStart(
    const std::string& name, std::vector<std::string>& remarks) const {
  LARDER_ASSIGN_OR_RETURN(std::vector<std::string> versions, files_.Versions(name));
  std::ranges::reverse(versions);
  const std::string path = files_.PinPathOf(name);
  if (path.empty()) return versions;
  LARDER_ASSIGN_OR_RETURN(const std::string pinned, ReadVersionPin(path));
  if (pinned.empty()) return versions;
  // No other will do: a later one may be the very version that was rolled back.
  if (std::ranges::count(versions, pinned) == 0) {
    return absl::NotFoundError(
        absl::StrCat(path, ": pins version ", Quoted(pinned),
                     ", which is gone; remove the file to serve the highest"));
  }
  remarks.push_back(absl::StrCat(Describe(name, pinned), " is pinned by ", path));
  return std::vector{pinned};
}

absl::Status Repository::LoadFirstThatWorks(const std::string& name,
                                            std::vector<std::string>& problems,
                                            std::vector<std::string>& remarks) {
  std::unique_ptr<Tenure> predecessor;
  const std::scoped_lock one_load(load_mutex_);
  const absl::StatusOr<std::vector<std::string>> versions = VersionsAtStart(name, remarks);
  absl::Status status = versions.status();
  if (!status.ok()) {
    problems.emplace_back(status.message());
    return status;
  }
  for (const std::string& version : *versions) {
    status = Replace(name, version, predecessor);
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
  // Declared first, so that it waits for its requests with no lock held.
  std::unique_ptr<Tenure> predecessor;
  LARDER_ASSIGN_OR_RETURN(const std::unique_lock<std::mutex> turn, AwaitTurn(is_abandoned));
  LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> versions, files_.Versions(name));
  if (!version.empty() && std::ranges::count(versions, version) == 0) {
    return absl::NotFoundError(
        absl::StrCat("model ", Quoted(name), " has no version ", Quoted(version)));
  }
  const std::string& chosen = version.empty() ? versions.back() : version;
  absl::Status status = Replace(name, chosen, predecessor);
  observer_.log(status.ok() ? Describe(name, chosen) + " is in service"
                            : std::string(status.message()));
  if (status.ok()) Pin(name, version);
  return status;
}

void Repository::Pin(const std::string& name, const std::string& version) const {
  const std::string path = files_.PinPathOf(name);
  if (path.empty()) return;
  if (const absl::Status kept = WriteVersionPin(path, version); !kept.ok()) {
    observer_.log(absl::StrCat("warning: a restart may serve another version of model ",
                               Quoted(name), ": ", kept.message()));
  }
}

absl::Status Repository::Reload(const std::string& name, const std::string& version) {
  std::unique_ptr<Tenure> predecessor;
  LARDER_ASSIGN_OR_RETURN(const std::unique_lock<std::mutex> turn, AwaitTurn(nullptr));
  if (!Find(name, version).ok()) return absl::OkStatus();
  return Replace(name, version, predecessor);
}

absl::Status Repository::Replace(const std::string& name, const std::string& version,
                                 std::unique_ptr<Tenure>& predecessor) {
  {
    const std::scoped_lock lock(mutex_);
    entries_[name].loading = version;
  }
  absl::StatusOr<std::unique_ptr<Tenure>> successor = Prepare(name, version);

  const std::scoped_lock lock(mutex_);
  Entry& entry = entries_[name];
  entry.loading.clear();
  if (const absl::Status& cause = successor.status(); !cause.ok()) {
    entry.failures[version] = Printable(cause.message());
    const bool is_passing = absl::IsUnavailable(cause) || absl::IsDeadlineExceeded(cause);
    return {is_passing ? absl::StatusCode::kUnavailable : absl::StatusCode::kInvalidArgument,
            absl::StrCat(Describe(name, version), " is not loaded: ", cause.message())};
  }
  predecessor = std::exchange(entry.current, *std::move(successor));
  entry.failures.erase(version);
  entry.is_missed = false;
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Repository::Tenure>> Repository::Prepare(
    const std::string& name, const std::string& version) {
  const std::string path = files_.PathOf(name, version);
  LoadReport report;
  LARDER_ASSIGN_OR_RETURN(std::unique_ptr<Service> service, host_.Load(path, &report));
  observer_.loaded(report);
  LARDER_RETURN_IF_ERROR(WarmUp(*service, path));
  ModelMetadata metadata = {.name = name,
                            .version = version,
                            .platform = IsPipelineFile(path) ? "larder_pipeline" : "onnx_onnxv1",
                            .inputs = service->signature().inputs,
                            .outputs = service->signature().outputs};
  const bool reads_store = !service->Generations().empty();
  return std::make_unique<Tenure>(
      ServedModel{std::move(metadata), std::move(service), reads_store});
}

absl::Status Repository::Unload(const std::string& name, const IsAbandoned& is_abandoned) {
  const absl::Status on_disk = files_.Versions(name).status();
  std::unique_ptr<Tenure> retired;
  {
    LARDER_ASSIGN_OR_RETURN(const std::unique_lock<std::mutex> turn, AwaitTurn(is_abandoned));
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.find(name);
    if (found == entries_.end()) return on_disk;
    retired = std::move(found->second.current);
    entries_.erase(found);
  }
  if (retired != nullptr)
    observer_.log(Describe(name, retired->model.metadata.version) + " is unloaded");
  return absl::OkStatus();
}

absl::StatusOr<Lease> Repository::Find(std::string_view name, std::string_view version) const {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(name);
  if (found == entries_.end() || found->second.current == nullptr) {
    return absl::NotFoundError(absl::StrCat("no model ", Quoted(name), " is loaded"));
  }
  const Lease& lease = found->second.current->lease;
  if (!version.empty() && version != lease->metadata.version) {
    return absl::NotFoundError(absl::StrCat(Describe(name, lease->metadata.version),
                                            " is in service, not ", Quoted(version)));
  }
  return lease;
}

std::vector<Lease> Repository::InService() const {
  std::vector<Lease> leases;
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, entry] : entries_) {
    if (entry.current != nullptr) leases.push_back(entry.current->lease);
  }
  return leases;
}

bool Repository::IsReady() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::none_of(entries_, [](const auto& entry) { return entry.second.is_missed; });
}

absl::StatusOr<std::vector<IndexEntry>> Repository::Index(bool only_ready) const {
  std::map<std::string, std::set<std::string, VersionOrder>> known;
  LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> names, files_.Names());
  for (const std::string& name : names) {
    const absl::StatusOr<std::vector<std::string>> versions = files_.Versions(name);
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
