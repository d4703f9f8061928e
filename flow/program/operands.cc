#include "flow/program/operands.h"

namespace larder::program {

void ForEachOperand(const Instruction& instruction,
                    absl::FunctionRef<void(const View&, Access)> visit) {
  switch (instruction.action_case()) {
    case Instruction::kLaunch:
      for (const View& view : instruction.launch().constants()) visit(view, Access::kPrepare);
      for (const View& view : instruction.launch().inputs()) visit(view, Access::kRead);
      visit(instruction.launch().output(), Access::kWrite);
      break;
    case Instruction::kTransfer:
      visit(instruction.transfer().from(), Access::kRead);
      visit(instruction.transfer().to(), Access::kWrite);
      break;
    case Instruction::kWriteSizes:
      visit(instruction.write_sizes().output(), Access::kWrite);
      break;
    case Instruction::kLookups:
      for (const TableLookup& lookup : instruction.lookups().lookups()) {
        visit(lookup.ids(), Access::kRead);
        if (lookup.has_offsets()) visit(lookup.offsets(), Access::kRead);
        if (lookup.has_weights()) visit(lookup.weights(), Access::kRead);
        visit(lookup.output(), Access::kWrite);
      }
      break;
    case Instruction::ACTION_NOT_SET:
      break;
  }
}

}  // namespace larder::program
