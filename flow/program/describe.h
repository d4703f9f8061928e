// A verified program's listing.

#ifndef LARDER_FLOW_PROGRAM_DESCRIBE_H_
#define LARDER_FLOW_PROGRAM_DESCRIBE_H_

#include <string>
#include <string_view>

#include "absl/types/span.h"
#include "flow/program/program.pb.h"

namespace larder::program {

// An instruction a line, for people to read. `device` names where the device's part runs, and
// `group`, if given, the devices that pool their own tables' rows.
std::string Describe(const Program& program, std::string_view device,
                     absl::Span<const std::string> group = {});

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_DESCRIBE_H_
