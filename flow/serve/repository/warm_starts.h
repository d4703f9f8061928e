// Carries the hot ids of a server's models over to their next versions, and to the server's next
// run, so that the row caches need not fill one miss at a time.

#ifndef LARDER_FLOW_SERVE_REPOSITORY_WARM_STARTS_H_
#define LARDER_FLOW_SERVE_REPOSITORY_WARM_STARTS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "flow/model/hot_ids/hot_ids.h"
#include "flow/model/model.h"
#include "flow/serve/repository/hot_id_files.h"

namespace larder::serve {

// The lookups in the model's cached tables since it was loaded.
int64_t CachedLookups(const Model& model);

// Thread-safe. Hot ids affect only speed, so no method fails: problems go to the log.
class WarmStarts {
 public:
  // `folder` is as for HotIdFiles. `log` gets a line for each warm start, for each file that cannot
  // be read, and for the first of a model's saves that fail in a row.
  WarmStarts(std::string folder, std::function<void(std::string_view)> log);

  // Starts warming a model that has just gone into service, with the ids of the version that it
  // replaced, if any, and with the saved ids. Returns the result of Model::Warm.
  int64_t Begin(const std::string& name, const Model& model, HotIds inherited);

  // Saves the model's hot ids, if it has used its caches since Begin or the last save.
  void Save(const std::string& name, const Model& model);

 private:
  struct History {
    int64_t saved_lookups = 0;
    bool last_save_failed = false;
  };

  const HotIdFiles files_;
  const std::function<void(std::string_view)> log_;
  std::mutex mutex_;
  std::map<std::string, History> histories_;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_REPOSITORY_WARM_STARTS_H_
