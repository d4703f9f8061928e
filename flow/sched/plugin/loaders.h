// Where pipelines get the loaders of their models.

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

// The loaders that pipelines share, so that a device is initialised once. A library stays open
// while this object or a pipeline that uses it lives. Thread-safe.
class Loaders {
 public:
  // `built_in`, from MakeFunctionLoader, loads for the stages that name no plug-in.
  explicit Loaders(std::shared_ptr<Loader> built_in = nullptr) : built_in_(std::move(built_in)) {}

  // The built-in loader if `path` is empty, or InvalidArgument if there is none. NotFound if the
  // library cannot be opened or lacks the entry point; FailedPrecondition if it is for another
  // version of the interface.
  absl::StatusOr<std::shared_ptr<Loader>> Get(const std::string& path);

 private:
  const std::shared_ptr<Loader> built_in_;
  std::mutex mutex_;
  std::set<std::shared_ptr<Loader>> opened_;
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_PLUGIN_LOADERS_H_
