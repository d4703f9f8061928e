// `larder-ctl quantize`, which writes a copy of a model with smaller tables.

#ifndef LARDER_TOOLS_CTL_QUANTIZE_COMMAND_H_
#define LARDER_TOOLS_CTL_QUANTIZE_COMMAND_H_

#include <string>

#include "absl/status/status.h"

namespace larder {

absl::Status QuantizeModel(const std::string& path);

}  // namespace larder

#endif  // LARDER_TOOLS_CTL_QUANTIZE_COMMAND_H_
