// Reads, from the parameters of a client's load call, which version of the model to load.

#ifndef LARDER_FLOW_SERVE_PROTOCOL_VERSION_CHOICE_H_
#define LARDER_FLOW_SERVE_PROTOCOL_VERSION_CHOICE_H_

#include <string>

#include "absl/status/statusor.h"
#include "flow/serve/protocol/messages.h"

namespace larder::serve {

// Returns an empty string if the call names no version. A call pins a version with the parameter
// `version` or, because tritonclient can send nothing else, with a `config` that holds only a
// version policy. Any other parameter or setting is InvalidArgument, so that none is silently
// ignored.
absl::StatusOr<std::string> ChosenVersion(const Parameters& parameters);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_PROTOCOL_VERSION_CHOICE_H_
