// Checking a program before anything relies on it.

#ifndef LARDER_FLOW_PROGRAM_VERIFY_H_
#define LARDER_FLOW_PROGRAM_VERIFY_H_

#include "absl/status/status.h"
#include "flow/program/program.pb.h"

namespace larder::program {

// InvalidArgument, naming the place, unless every index, type and kernel of `program` is valid,
// each operand lies where its instruction needs it, and no buffer is read before it is written.
// What depends on the inputs' shapes, such as a view's bounds, is checked in each run.
absl::Status Verify(const Program& program);

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_VERIFY_H_
