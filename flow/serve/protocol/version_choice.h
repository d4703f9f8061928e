// Which version a load call asks for.

#ifndef LARDER_FLOW_SERVE_PROTOCOL_VERSION_CHOICE_H_
#define LARDER_FLOW_SERVE_PROTOCOL_VERSION_CHOICE_H_

#include <string>

#include "absl/status/statusor.h"
#include "flow/serve/protocol/messages.h"

namespace larder::serve {

// Empty if it names none. A call pins one with the parameter `version`, or, because tritonclient
// can send nothing else, with a `config` that holds only a version policy. InvalidArgument for any
// other parameter or setting, which would otherwise be ignored.
absl::StatusOr<std::string> ChosenVersion(const Parameters& parameters);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_PROTOCOL_VERSION_CHOICE_H_
