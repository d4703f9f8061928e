#include "tools/bench/inference/operation_count.h"

#include <cstdint>
#include <vector>

#include "base/status.h"
#include "flow/graph/compile.h"
#include "flow/graph/onnx/read_model.h"
#include "flow/program/program.pb.h"
#include "flow/program/sizes.h"

namespace larder {
namespace {

// An unoptimised program has no other kernels that multiply matrices.
double MultiplicationsOf(const program::Launch& launch, absl::Span<const int64_t> sizes) {
  const auto length = [&](const program::View& view, int axis) {
    return static_cast<double>(sizes[view.shape(axis)]);
  };
  const auto elements = [&](const program::View& view) {
    double count = 1;
    for (int axis = 0; axis < view.shape_size(); ++axis) count *= length(view, axis);
    return count;
  };
  switch (launch.kernel().kind()) {
    case program::Kernel::MATMUL:
      return elements(launch.output()) *
             length(launch.inputs(0), launch.inputs(0).shape_size() - 1);
    case program::Kernel::RECURRENT:
      return length(launch.inputs(0), 0) * length(launch.inputs(0), 1) *
             (elements(launch.constants(0)) + elements(launch.constants(1)));
    case program::Kernel::ROW_PRODUCT:
      return length(launch.inputs(0), 0) * elements(launch.inputs(1));
    default:
      return 0;
  }
}

}  // namespace

absl::StatusOr<double> CountProductOperations(const std::string& path,
                                              absl::Span<const Tensor> inputs) {
  LARDER_ASSIGN_OR_RETURN(const graph::OnnxModel model, graph::ReadModel(path));
  LARDER_ASSIGN_OR_RETURN(const program::Program program,
                          graph::Compile(model, graph::Target(), /*optimize=*/false));
  std::vector<int64_t> sizes(program.sizes_size());
  LARDER_RETURN_IF_ERROR(program::BindSizes(program, inputs, absl::MakeSpan(sizes)));
  double multiplications = 0;
  for (const program::Instruction& instruction : program.run())
    multiplications += MultiplicationsOf(instruction.launch(), sizes);
  return 2 * multiplications;
}

}  // namespace larder
