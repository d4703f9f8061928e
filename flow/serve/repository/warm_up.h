// Warm-up runs sample requests through a newly loaded model before the model serves real requests.

#ifndef LARDER_FLOW_SERVE_REPOSITORY_WARM_UP_H_
#define LARDER_FLOW_SERVE_REPOSITORY_WARM_UP_H_

#include <string>

#include "absl/status/status.h"
#include "flow/model/service/service.h"

namespace larder::serve {

// Scores `warmup.csv` and the .npy files in `warmup/`, if they exist beside `model_path`. An error
// names the input that cannot be read or scored.
absl::Status WarmUp(const Service& service, const std::string& model_path);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_REPOSITORY_WARM_UP_H_
