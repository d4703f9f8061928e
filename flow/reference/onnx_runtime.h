// Runs a model in ONNX Runtime, which tests and benchmarks use as the reference for Larder's
// answers and speed. This wrapper keeps ONNX Runtime's headers away from its callers.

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
  // `threads` includes the calling thread. `overridden` names initializers whose values Run takes
  // as extra inputs, after the graph's own inputs.
  static absl::StatusOr<std::unique_ptr<OnnxRuntimeSession>> Create(
      const std::string& path, int threads, std::vector<std::string> overridden = {});

  virtual ~OnnxRuntimeSession() = default;

  // Inputs and outputs are numeric tensors in the graph's order, and none is copied. The outputs
  // may outlive the session.
  virtual absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const Tensor> inputs) const = 0;
};

std::string OnnxRuntimeVersion();

}  // namespace larder

#endif  // LARDER_FLOW_REFERENCE_ONNX_RUNTIME_H_
