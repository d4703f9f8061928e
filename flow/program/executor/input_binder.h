// Gives a frame the sizes and the memory of one batch's inputs.

#ifndef LARDER_FLOW_PROGRAM_EXECUTOR_INPUT_BINDER_H_
#define LARDER_FLOW_PROGRAM_EXECUTOR_INPUT_BINDER_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/program/executor/frame.h"
#include "flow/program/program.pb.h"

namespace larder::program {

// Inputs of the same types and shapes as the last accepted ones are not checked again. The program
// must outlive the binder. Not thread-safe.
class InputBinder {
 public:
  explicit InputBinder(const Program& program);

  // Fails as BindSizes does.
  absl::Status Bind(absl::Span<const Tensor> inputs, Frame& frame);

 private:
  struct Input {
    int buffer = 0;
    // As last accepted.
    DType type = DType::kFloat32;
    std::vector<int64_t> shape;
    size_t bytes = 0;
  };

  const Program& program_;
  std::vector<Input> inputs_;
  std::vector<int64_t> sizes_;  // Empty until inputs have been accepted.
};

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_EXECUTOR_INPUT_BINDER_H_
