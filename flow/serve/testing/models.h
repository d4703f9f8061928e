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

// Writes `name`/`version`/model.onnx and returns its path. It takes int64[N] `ids` below
// `table_rows`, and gives float[N, 2] `rows`, each {version, id}, and `inverse`, which is 1 /
// `rows`.
std::string WriteLookupModel(const TempFolder& repository, const std::string& name, int version,
                             int64_t table_rows = 4);

std::vector<NamedTensor> LookupInputs(int64_t id);

// Looks up `count` scattered ids below `limit` several times, so that a cache keeps their rows.
// Returns the share of the ids that were read from the store, after the cache's background work had
// ended. A failure aborts the test.
double ShareMissed(const Model& model, int64_t count, int64_t limit);

// Returns a host with one thread and no compile cache. A failure aborts the test.
std::unique_ptr<ServiceHost> NewTestHost(ServiceOptions options = {});

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_TESTING_MODELS_H_
