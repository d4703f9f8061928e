// The registry from which pipelines get their loaders. A loader is the code that loads a stage's
// model: either the built-in loader, or a plug-in in a shared library.

#ifndef LARDER_FLOW_SCHED_PLUGIN_LOADERS_H_
#define LARDER_FLOW_SCHED_PLUGIN_LOADERS_H_

#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>

#include "absl/status/statusor.h"

namespace larder::sched {

class Loader;

// Pipelines that share this object share its loaders, so each device is initialised only once. A
// plug-in's library stays open while this object, or a pipeline that uses the plug-in, is alive.
// Thread-safe.
class Loaders {
 public:
  // `built_in` comes from MakeFunctionLoader, and loads the models of stages that name no plug-in.
  explicit Loaders(std::shared_ptr<Loader> built_in = nullptr) : built_in_(std::move(built_in)) {}

  // Returns the loader of the plug-in at `path`. An empty `path` gives the built-in loader, or
  // InvalidArgument if there is none. NotFound if the library cannot be opened or lacks the entry
  // point; FailedPrecondition if the library is for another version of the interface.
  absl::StatusOr<std::shared_ptr<Loader>> Get(const std::string& path);

 private:
  const std::shared_ptr<Loader> built_in_;
  std::mutex mutex_;
  std::set<std::shared_ptr<Loader>> opened_;
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_PLUGIN_LOADERS_H_
