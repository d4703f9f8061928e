// Prints a verified program as a listing for people to read.

#ifndef LARDER_FLOW_PROGRAM_DESCRIBE_H_
#define LARDER_FLOW_PROGRAM_DESCRIBE_H_

#include <string>
#include <string_view>

#include "absl/types/span.h"
#include "flow/program/program.pb.h"

namespace larder::program {

// Returns a line for each instruction. `device` is the name to print for instructions that run on
// the device. `group`, if given, names the device that pools each table's rows, by the table's
// device number.
std::string Describe(const Program& program, std::string_view device,
                     absl::Span<const std::string> group = {});

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_DESCRIBE_H_
