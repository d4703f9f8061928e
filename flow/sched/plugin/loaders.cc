#include "flow/sched/plugin/loaders.h"

#include "base/status.h"
#include "flow/sched/plugin/loader.h"

namespace larder::sched {

absl::StatusOr<std::shared_ptr<Loader>> Loaders::Get(const std::string& path) {
  if (path.empty()) {
    if (built_in_ == nullptr) return absl::InvalidArgumentError("no loader is given");
    return built_in_;
  }
  LARDER_ASSIGN_OR_RETURN(std::shared_ptr<Loader> loader, Loader::Open(path));
  const std::scoped_lock lock(mutex_);
  opened_.insert(loader);
  return loader;
}

}  // namespace larder::sched
