#include "flow/serve/repository/version_policy.h"

#include <algorithm>
#include <string>

namespace larder::serve {

PolicyVersions ApplyVersionPolicy(const std::optional<VersionPolicy>& policy,
                                  const VersionSet& on_disk) {
  VersionSet allowed = on_disk;
  if (policy && policy->latest) {
    while (allowed.size() > *policy->latest) allowed.erase(allowed.begin());
    return {allowed, on_disk};
  }
  if (policy && policy->specific) {
    std::erase_if(allowed, [&](const std::string& version) {
      return std::ranges::count(*policy->specific, version) == 0;
    });
  }
  return {allowed, allowed};
}

}  // namespace larder::serve
