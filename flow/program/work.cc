#include "flow/program/work.h"

#include <algorithm>
#include <vector>

#include "flow/program/operands.h"
#include "flow/program/sizes.h"

namespace larder::program {
namespace {

constexpr int64_t kTypicalLength = 32;
constexpr double kWorkPerRun = 100'000;
constexpr double kWorkPerInstruction = 3'000;
constexpr double kWorkPerId = 100;
constexpr double kWorkPerMultiplyAdd = 0.125;

class WorkCounter {
 public:
  WorkCounter(const Program& program, int64_t rows) : sizes_(program.sizes_size(), kTypicalLength) {
    for (const Buffer& buffer : program.buffers()) {
      if (buffer.kind() == Buffer::INPUT && buffer.shape_size() > 0) sizes_[buffer.shape(0)] = rows;
    }
    EvaluateSizes(program, absl::MakeSpan(sizes_));
  }

  double Of(const Instruction& instruction) const {
    double work = kWorkPerInstruction;
    ForEachOperand(instruction, [&](const View& view, Access) { work += ElementsOf(view); });
    for (const TableLookup& lookup : instruction.lookups().lookups())
      work += ElementsOf(lookup.ids()) * (kWorkPerId + LengthFromEnd(lookup.output(), 1));
    return work + kWorkPerMultiplyAdd * MultiplyAddsOf(instruction.launch());
  }

 private:
  double ElementsOf(const View& view) const {
    double count = 1;
    for (const uint32_t size : view.shape()) count *= static_cast<double>(sizes_[size]);
    return count;
  }

  double LengthFromEnd(const View& view, int back) const {
    const int axis = view.shape_size() - back;
    return axis < 0 ? 1 : static_cast<double>(sizes_[view.shape(axis)]);
  }

  double MultiplyAddsOf(const Launch& launch) const {
    if (launch.inputs().empty()) return 0;
    const View& first = launch.inputs(0);
    const View& second = launch.inputs(std::min(1, launch.inputs_size() - 1));
    switch (launch.kernel().kind()) {
      case Kernel::MATMUL:
        return ElementsOf(first) * LengthFromEnd(second, 1);
      case Kernel::ROW_PRODUCT:
        return ElementsOf(first) * LengthFromEnd(second, 2);
      case Kernel::ATTENTION:
        return (ElementsOf(first) + ElementsOf(launch.output())) * LengthFromEnd(second, 2);
      default:
        break;
    }
    // A dense or recurrent layer multiplies each vector of its input by all its weights.
    double weights = 0;
    for (const View& constant : launch.constants()) weights += ElementsOf(constant);
    return ElementsOf(first) / std::max(LengthFromEnd(first, 1), 1.0) * weights;
  }

  std::vector<int64_t> sizes_;
};

}  // namespace

double EstimateWork(const Program& program, int64_t rows) {
  const WorkCounter counter(program, rows);
  double work = kWorkPerRun;
  for (const Instruction& instruction : program.run()) work += counter.Of(instruction);
  return work;
}

}  // namespace larder::program
