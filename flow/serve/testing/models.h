// Tiny models for the server's tests. A model's outputs show which version produced them.

#ifndef LARDER_FLOW_SERVE_TESTING_MODELS_H_
#define LARDER_FLOW_SERVE_TESTING_MODELS_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/testing/temp_folder.h"
#include "flow/model/service/service.h"
#include "flow/serve/protocol/messages.h"

namespace larder::serve {

// Writes `name`/`version`/model.onnx and returns its path. It takes int64[N] `ids` from 0 to 3, and
// gives float[N, 2] `rows`, each {version, id}, and `inverse`, which is 1 / `rows`.
std::string WriteLookupModel(const TempFolder& repository, const std::string& name, int version);

std::vector<NamedTensor> LookupInputs(int64_t id);

// Returns a host with one thread and no compile cache. A failure aborts the test.
std::unique_ptr<ServiceHost> NewTestHost(ServiceOptions options = {});

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_TESTING_MODELS_H_
