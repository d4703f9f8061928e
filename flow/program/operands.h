// Enumerates the operands of an instruction, which are the views that it reads and writes.

#ifndef LARDER_FLOW_PROGRAM_OPERANDS_H_
#define LARDER_FLOW_PROGRAM_OPERANDS_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "flow/program/program.pb.h"

namespace larder::program {

enum class Access : uint8_t {
  kPrepare,  // Read once, when a kernel is prepared.
  kRead,
  kWrite,
};

void ForEachOperand(const Instruction& instruction,
                    absl::FunctionRef<void(const View&, Access)> visit);

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_OPERANDS_H_
