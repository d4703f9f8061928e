// The `larder-ctl devices` command, which lists the devices that this machine offers.

#ifndef LARDER_TOOLS_CTL_DEVICES_COMMAND_H_
#define LARDER_TOOLS_CTL_DEVICES_COMMAND_H_

#include "absl/status/status.h"

namespace larder {

// Prints each backend's devices, or the reason why it has none. A backend without devices is not an
// error.
absl::Status ShowDevices();

}  // namespace larder

#endif  // LARDER_TOOLS_CTL_DEVICES_COMMAND_H_
