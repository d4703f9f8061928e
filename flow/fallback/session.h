// ONNX Runtime, opened at run time. Its headers stop here.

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

// Whatever a Tensor cannot hold stays in ONNX Runtime's own form, and can only go to another
// session.
using Value = std::variant<Tensor, std::shared_ptr<OrtValue>>;

struct SessionOptions {
  // Counts the caller. The others belong to the session, and sleep between runs.
  int threads = 1;
  bool optimize = false;
};

// One ONNX model on the CPU. Messages are one line. Thread-safe.
class Session {
 public:
  virtual ~Session() = default;

  // As ONNX Runtime infers them from the model's inputs.
  virtual absl::StatusOr<std::vector<ValueType>> OutputTypes() const = 0;

  // Values are in the model's order, and numbers are not copied. The outputs may outlive the
  // session. InvalidArgument if the model refuses the inputs.
  virtual absl::StatusOr<std::vector<Value>> Run(absl::Span<const Value> inputs) const = 0;
};

class Library;

// Cheap to copy, and need not outlive its sessions. Thread-safe.
class OnnxRuntime {
 public:
  // `library` is what dlopen takes. FailedPrecondition if it is missing or too old.
  static absl::StatusOr<OnnxRuntime> Open(const std::string& library);

  // `model` is a serialised ONNX model. NotFound for an operator that ONNX Runtime does not know;
  // Unimplemented for one that it has no kernel for with these types; InvalidArgument for whatever
  // else it refuses.
  absl::StatusOr<std::unique_ptr<Session>> NewSession(std::string_view model,
                                                      const SessionOptions& options) const;

 private:
  explicit OnnxRuntime(std::shared_ptr<const Library> library) : library_(std::move(library)) {}

  std::shared_ptr<const Library> library_;
};

}  // namespace larder::fallback

#endif  // LARDER_FLOW_FALLBACK_SESSION_H_
