// Chooses which versions of a model to serve. The choice depends on the versions on disk, the
// model's Triton version policy (see version_policy.h), and its pinned and rolled-back versions
// (see version_pin.h). The rules are:
//
// 1. A version that the policy excludes is never chosen. The exception is a pinned version, which
//    stays in service when newer versions push it out of a `latest` policy.
// 2. A load call that names a version pins that version, and rolls back the higher versions that
//    may have served.
// 3. A version that was rolled back is chosen again only by a load call that names it.
// 4. A load call that names no version chooses the highest version. If the model is pinned, the
//    call keeps the pinned version, unless the highest version is above both the pinned version and
//    all rolled-back versions. Choosing that highest version removes the pin.
// 5. If the model states a policy, the allowed versions below the chosen version serve beside it,
//    except those that were rolled back.

#ifndef LARDER_FLOW_SERVE_REPOSITORY_VERSION_CHOOSER_H_
#define LARDER_FLOW_SERVE_REPOSITORY_VERSION_CHOOSER_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flow/serve/repository/model_files.h"
#include "flow/serve/repository/version_pin.h"
#include "flow/serve/repository/version_policy.h"
#include "flow/serve/triton/config.h"

namespace larder::serve {

// Each call reads the disk again, since other servers may share the repository. The Choose methods
// fail with NotFound if there is no such model or version, and with InvalidArgument, naming the
// file, if a pin or a policy cannot be read or leaves no version to serve. Not thread-safe.
class VersionChooser {
 public:
  // What to load.
  struct Plan {
    // Highest first. There is at least one.
    std::vector<std::string> versions;
    // Whether every version that loads is served, and not just the first.
    bool serves_all = false;
    // Whether nothing is served unless the first version loads. At start-up, this means a pin.
    bool needs_first = false;
    TritonConfig config;
  };

  struct Choice {
    std::string version;
    // Its first version is `version`.
    Plan plan;
    // The pin that applies once `version` is in service.
    VersionPin pin;
    bool must_save_pin = false;
    // Whether a restart would serve another version, as long as the pin is not saved.
    bool restart_differs = false;
    // What the pin's file said when the choice was made.
    absl::StatusOr<VersionPin> saved = VersionPin();
  };

  // `files` must outlive the chooser.
  explicit VersionChooser(const ModelFiles& files) : files_(files) {}

  absl::StatusOr<Plan> ChooseAtStart(const std::string& name);

  // `named` is the version that the load asks for, and `in_service` has the versions that serve
  // now. Either may be empty.
  absl::StatusOr<Choice> ChooseForLoad(const std::string& name, const std::string& named,
                                       const VersionSet& in_service);

  // Call this once the chosen version is in service. If the pin's file cannot be written, this
  // fails as WriteFileAtomically does, and this chooser still applies the pin. Aborted if another
  // server has saved a different pin since the choice was made; the other server's pin then stays.
  absl::Status SavePin(const std::string& name, const Choice& choice);

 private:
  struct State {
    VersionSet AllowedUnder(const VersionPin& holding) const;
    // The plan that puts `version` in service as the highest version.
    Plan PlanUpTo(const std::string& version, const VersionPin& holding) const;

    VersionSet on_disk;
    TritonConfig config;
    PolicyVersions policy;
    // `saved` is the pin in the file, and `pin` is the pin that this server applies.
    absl::StatusOr<VersionPin> saved;
    absl::StatusOr<VersionPin> pin;
  };

  // A pin that the file does not fully state, because the pin could not be saved or the file is of
  // format 1. The remembered pin applies until someone changes the file.
  struct RememberedPin {
    absl::StatusOr<std::string> file;
    VersionPin pin;
  };

  absl::StatusOr<State> Read(const std::string& name);
  // The allowed versions that were not rolled back, highest first. There is at least one.
  absl::StatusOr<std::vector<std::string>> Candidates(const std::string& name, const State& state,
                                                      const VersionPin& pin) const;
  // The error for a pin that leaves no version to serve. The message says how to fix the pin.
  absl::Status RefusePin(const std::string& name, const State& state, const VersionPin& pin,
                         const std::string& cause_and_remedy) const;
  absl::StatusOr<Plan> AtStartWith(const std::string& name, const State& state,
                                   const absl::StatusOr<VersionPin>& pin) const;
  absl::Status CheckPinnedCanServe(const std::string& name, const State& state,
                                   const VersionPin& pin) const;
  absl::StatusOr<Choice> ChooseNamed(const std::string& name, const State& state,
                                     const std::string& named, const VersionSet& in_service) const;
  absl::StatusOr<Choice> ChooseUnnamed(const std::string& name, const State& state) const;

  const ModelFiles& files_;
  std::map<std::string, RememberedPin> remembered_;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_REPOSITORY_VERSION_CHOOSER_H_
