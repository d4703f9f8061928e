// ONNX Runtime, as the reference for Larder's answers and speed. Its headers stop here.

#ifndef LARDER_FLOW_REFERENCE_ONNX_RUNTIME_H_
#define LARDER_FLOW_REFERENCE_ONNX_RUNTIME_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/tensor.h"

namespace larder {

// A session on the CPU, through the C API, with all graph optimisations on. Errors are Unknown,
// with ONNX Runtime's message. Thread-safe.
class OnnxRuntimeSession {
 public:
  // `threads` counts the caller. Run takes the `overridden` initializers after the graph's inputs.
  static absl::StatusOr<std::unique_ptr<OnnxRuntimeSession>> Create(
      const std::string& path, int threads, std::vector<std::string> overridden = {});

  virtual ~OnnxRuntimeSession() = default;

  // Numeric tensors in the graph's order, none of them copied. Outputs may outlive the session.
  virtual absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const Tensor> inputs) const = 0;
};

std::string OnnxRuntimeVersion();

}  // namespace larder

#endif  // LARDER_FLOW_REFERENCE_ONNX_RUNTIME_H_
