#include "flow/serve/repository/version_chooser.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <ranges>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/atomic_file.h"
#include "base/file.h"
#include "base/status.h"
#include "flow/io/formats/text.h"

namespace larder::serve {
namespace {

constexpr size_t kMaxPinBytes = size_t{1} << 20;

absl::StatusOr<VersionPin> PinIn(const absl::StatusOr<std::string>& file, const std::string& path,
                                 const VersionSet& on_disk) {
  if (absl::IsNotFound(file.status())) return VersionPin();
  if (!file.ok()) return absl::InvalidArgumentError(file.status().message());
  absl::StatusOr<VersionPin> pin = ParseVersionPin(*file, on_disk);
  LARDER_RETURN_IF_ERROR(Annotate(pin.status(), path));
  return pin;
}

absl::Status WritePin(const std::string& path, const VersionPin& pin) {
  if (pin != VersionPin()) return WriteFileAtomically(path, FormatVersionPin(pin));
  if (unlink(path.c_str()) == 0 || errno == ENOENT) return absl::OkStatus();
  return FileErrorFromErrno(path, "remove");
}

}  // namespace

VersionSet VersionChooser::State::AllowedUnder(const VersionPin& holding) const {
  VersionSet versions = policy.allowed;
  if (policy.may_stay_pinned.contains(holding.version)) versions.insert(holding.version);
  return versions;
}

VersionChooser::Plan VersionChooser::State::PlanUpTo(const std::string& version,
                                                     const VersionPin& holding) const {
  Plan plan = {.versions = {version},
               .serves_all = config.version_policy().has_value(),
               .needs_first = true,
               .config = config};
  for (const std::string& other : std::views::reverse(policy.allowed)) {
    if (plan.serves_all && VersionOrder()(other, version) && !holding.rolled_back.contains(other))
      plan.versions.push_back(other);
  }
  return plan;
}

absl::StatusOr<VersionChooser::State> VersionChooser::Read(const std::string& name) {
  LARDER_RETURN_IF_ERROR(files_.CheckModelCount());
  LARDER_ASSIGN_OR_RETURN(const VersionSet on_disk, files_.Versions(name));
  State state = {on_disk, TritonConfig(), {on_disk, on_disk}, VersionPin(), VersionPin()};
  if (files_.is_single()) return state;
  LARDER_ASSIGN_OR_RETURN(state.config, TritonConfig::Read(files_.TritonConfigPathOf(name)));
  state.policy = ApplyVersionPolicy(state.config.version_policy(), on_disk);
  const std::string path = files_.PinPathOf(name);
  const absl::StatusOr<std::string> file = ReadFile(path, kMaxPinBytes);
  state.pin = state.saved = PinIn(file, path, on_disk);
  const auto remembered = remembered_.find(name);
  if (remembered != remembered_.end() && remembered->second.file == file) {
    state.pin = remembered->second.pin;
  } else if (state.pin.ok()) {
    remembered_[name] = {file, *state.pin};
  }
  return state;
}

absl::StatusOr<std::vector<std::string>> VersionChooser::Candidates(const std::string& name,
                                                                    const State& state,
                                                                    const VersionPin& pin) const {
  const VersionSet allowed = state.AllowedUnder(pin);
  std::vector<std::string> versions;
  for (const std::string& version : std::views::reverse(allowed)) {
    if (!pin.rolled_back.contains(version)) versions.push_back(version);
  }
  if (!versions.empty()) return versions;
  return RefusePin(name, state, pin,
                   "every version that could serve was rolled back; add a new one");
}

absl::Status VersionChooser::RefusePin(const std::string& name, const State& state,
                                       const VersionPin& pin,
                                       const std::string& cause_and_remedy) const {
  const auto allowed = std::views::reverse(state.policy.allowed);
  if (allowed.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        files_.TritonConfigPathOf(name), ": its version_policy excludes every version on disk"));
  }
  const auto good = std::ranges::find_if(
      allowed, [&](const std::string& version) { return !pin.rolled_back.contains(version); });
  const std::string& version = good == allowed.end() ? allowed.front() : *good;
  // The server may have failed to start, and so cannot take a load call. The message therefore
  // includes the text that such a load would save.
  LARDER_ASSIGN_OR_RETURN(const Choice choice, ChooseNamed(name, state, version, {}));
  return absl::InvalidArgumentError(
      absl::StrCat(files_.PinPathOf(name), ": ", cause_and_remedy, ", or to serve version ",
                   version, good == allowed.end() ? " although it was rolled back" : "",
                   ", name it in a load or replace this file's text with ",
                   absl::StripTrailingAsciiWhitespace(FormatVersionPin(choice.pin))));
}

absl::Status VersionChooser::CheckPinnedCanServe(const std::string& name, const State& state,
                                                 const VersionPin& pin) const {
  if (state.policy.may_stay_pinned.contains(pin.version)) return absl::OkStatus();
  const std::string cause =
      state.on_disk.contains(pin.version)
          ? absl::StrCat("the version_policy in ", files_.TritonConfigPathOf(name),
                         " excludes; list it there")
          : "is gone; put it back";
  return RefusePin(name, state, pin, absl::StrCat("pins version ", pin.version, ", which ", cause));
}

absl::StatusOr<VersionChooser::Plan> VersionChooser::AtStartWith(
    const std::string& name, const State& state, const absl::StatusOr<VersionPin>& pin) const {
  LARDER_RETURN_IF_ERROR(pin.status());
  if (!pin->version.empty()) {
    LARDER_RETURN_IF_ERROR(CheckPinnedCanServe(name, state, *pin));
    return state.PlanUpTo(pin->version, *pin);
  }
  LARDER_ASSIGN_OR_RETURN(std::vector<std::string> versions, Candidates(name, state, *pin));
  return Plan{.versions = std::move(versions),
              .serves_all = state.config.version_policy().has_value(),
              .config = state.config};
}

absl::StatusOr<VersionChooser::Plan> VersionChooser::ChooseAtStart(const std::string& name) {
  LARDER_ASSIGN_OR_RETURN(const State state, Read(name));
  return AtStartWith(name, state, state.pin);
}

absl::StatusOr<VersionChooser::Choice> VersionChooser::ChooseNamed(
    const std::string& name, const State& state, const std::string& named,
    const VersionSet& in_service) const {
  if (!state.on_disk.contains(named)) {
    return absl::NotFoundError(
        absl::StrCat("model ", Quoted(name), " has no version ", Quoted(named)));
  }
  // A damaged pin file is ignored here, because a load that names a version is how users replace
  // it.
  VersionPin pin = state.pin.value_or(VersionPin());
  if (!state.AllowedUnder(pin).contains(named)) {
    return absl::InvalidArgumentError(absl::StrCat(files_.TritonConfigPathOf(name),
                                                   ": its version_policy excludes version ", named,
                                                   "; change the policy first"));
  }
  // Without a pin, any version on disk may have served, here or on another server. A version that
  // was added while the model was pinned has never served.
  VersionSet served = pin.version.empty() ? state.on_disk : VersionSet{pin.version};
  served.insert(in_service.begin(), in_service.end());
  // Under a policy, the versions below the pinned version have served beside it.
  if (state.config.version_policy() && !pin.version.empty())
    served.insert(state.on_disk.begin(), state.on_disk.upper_bound(pin.version));
  pin.rolled_back.insert(served.upper_bound(named), served.end());
  pin.rolled_back.erase(named);
  pin.version = named;
  const bool is_saved = state.saved.ok() && *state.saved == pin;
  return Choice{.version = named, .pin = std::move(pin), .must_save_pin = !is_saved};
}

absl::StatusOr<VersionChooser::Choice> VersionChooser::ChooseUnnamed(const std::string& name,
                                                                     const State& state) const {
  LARDER_RETURN_IF_ERROR(state.pin.status());
  const VersionPin& pin = *state.pin;
  LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> candidates, Candidates(name, state, pin));
  const std::string& highest = candidates.front();
  const bool is_pinned = !pin.version.empty();
  const bool is_newer = pin.rolled_back.key_comp()(pin.version, highest) &&
                        pin.rolled_back.upper_bound(highest) == pin.rolled_back.end();
  if (is_pinned && !is_newer) {
    LARDER_RETURN_IF_ERROR(CheckPinnedCanServe(name, state, pin));
    return Choice{.version = pin.version, .pin = pin};
  }
  return Choice{
      .version = highest, .pin = {.rolled_back = pin.rolled_back}, .must_save_pin = is_pinned};
}

absl::StatusOr<VersionChooser::Choice> VersionChooser::ChooseForLoad(const std::string& name,
                                                                     const std::string& named,
                                                                     const VersionSet& in_service) {
  LARDER_ASSIGN_OR_RETURN(const State state, Read(name));
  LARDER_ASSIGN_OR_RETURN(Choice choice, named.empty()
                                             ? ChooseUnnamed(name, state)
                                             : ChooseNamed(name, state, named, in_service));
  const absl::StatusOr<Plan> restart = AtStartWith(name, state, state.saved);
  choice.restart_differs = !restart.ok() || restart->versions.front() != choice.version;
  choice.saved = state.saved;
  choice.plan = state.PlanUpTo(choice.version, choice.pin);
  return choice;
}

absl::Status VersionChooser::SavePin(const std::string& name, const Choice& choice) {
  if (files_.is_single()) return absl::OkStatus();
  const std::string path = files_.PinPathOf(name);
  if (choice.must_save_pin) {
    // The file is read again, because loading can take minutes and another server may have changed
    // it.
    const absl::StatusOr<VersionPin> now =
        PinIn(ReadFile(path, kMaxPinBytes), path, files_.Versions(name).value_or(VersionSet()));
    if (now.ok() && now != choice.saved && *now != choice.pin)
      return absl::AbortedError(absl::StrCat(path, ": another server changed it during the load"));
    absl::Status written = WritePin(path, choice.pin);
    if (written.ok()) {
      remembered_.erase(name);
    } else {
      remembered_[name] = {ReadFile(path, kMaxPinBytes), choice.pin};
    }
    return written;
  }
  remembered_[name].pin = choice.pin;
  return absl::OkStatus();
}

}  // namespace larder::serve
