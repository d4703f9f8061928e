// Runs ONNX models in ONNX Runtime, which is loaded as a shared library at run time. Callers of
// this interface do not need ONNX Runtime's headers.

#ifndef LARDER_FLOW_FALLBACK_SESSION_H_
#define LARDER_FLOW_FALLBACK_SESSION_H_

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/program/value_type.h"

struct OrtValue;

namespace larder::fallback {

// An input or output of a session. A value that a Tensor cannot hold, such as a sequence, stays in
// ONNX Runtime's own form and can only be passed to another session.
using SessionValue = std::variant<Tensor, std::shared_ptr<OrtValue>>;

struct SessionOptions {
  // The number of threads, including the calling thread. The other threads belong to the session,
  // and sleep between runs.
  int threads = 1;
  bool optimize = false;
};

// One ONNX model, loaded to run on the CPU. Error messages are a single line. Thread-safe.
class Session {
 public:
  virtual ~Session() = default;

  // The types of the outputs, as ONNX Runtime infers them from the types of the model's inputs.
  virtual absl::StatusOr<std::vector<ValueType>> OutputTypes() const = 0;

  // Inputs and outputs are in the model's order, and numeric tensors are not copied. The outputs
  // may outlive the session. InvalidArgument if the model refuses the inputs.
  virtual absl::StatusOr<std::vector<SessionValue>> Run(
      absl::Span<const SessionValue> inputs) const = 0;
};

class Library;

// A handle to the loaded library. It is cheap to copy, and need not outlive its sessions.
// Thread-safe.
class OnnxRuntime {
 public:
  // `library` is a name or path for dlopen. FailedPrecondition if the library is missing or too
  // old.
  static absl::StatusOr<OnnxRuntime> Open(const std::string& library);

  // `model` is a serialised ONNX model. NotFound for an operator that ONNX Runtime does not know;
  // Unimplemented for an operator that has no kernel for the model's types; InvalidArgument for any
  // other refusal.
  absl::StatusOr<std::unique_ptr<Session>> NewSession(std::string_view model,
                                                      const SessionOptions& options) const;

 private:
  explicit OnnxRuntime(std::shared_ptr<const Library> library) : library_(std::move(library)) {}

  std::shared_ptr<const Library> library_;
};

}  // namespace larder::fallback

#endif  // LARDER_FLOW_FALLBACK_SESSION_H_
