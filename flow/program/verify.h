// Checks that a program is well formed. A program may come from the compile cache, so it is
// verified before other code relies on its indices and types.

#ifndef LARDER_FLOW_PROGRAM_VERIFY_H_
#define LARDER_FLOW_PROGRAM_VERIFY_H_

#include "absl/status/status.h"
#include "flow/program/program.pb.h"

namespace larder::program {

// InvalidArgument, naming the place, unless every index, type and kernel of `program` is valid,
// each operand is on the host or the device as its instruction requires, and no buffer is read
// before it is written. Conditions that depend on the inputs' shapes, such as a view's bounds, are
// checked in each run instead.
absl::Status Verify(const Program& program);

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_VERIFY_H_
