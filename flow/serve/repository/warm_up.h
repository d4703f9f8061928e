// Warm-up runs sample requests through a newly loaded model before the model serves real requests.

#ifndef LARDER_FLOW_SERVE_REPOSITORY_WARM_UP_H_
#define LARDER_FLOW_SERVE_REPOSITORY_WARM_UP_H_

#include <string>

#include "absl/status/status.h"
#include "flow/serve/repository/served_model.h"

namespace larder::serve {

// Scores the warm-up inputs beside `model_path`, such as `warmup.csv`, and the config's
// `model_warmup`. An error names the input that cannot be read or scored.
absl::Status WarmUp(const ServedModel& model, const std::string& model_path);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_REPOSITORY_WARM_UP_H_
