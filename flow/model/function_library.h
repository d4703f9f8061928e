// Models and their ONNX local functions, by name. See docs/reference/library.md.

#ifndef LARDER_FLOW_MODEL_FUNCTION_LIBRARY_H_
#define LARDER_FLOW_MODEL_FUNCTION_LIBRARY_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/model/model.h"
#include "flow/model/runtime.h"
#include "flow/signature.h"

namespace larder {

// Made by Runtime::NewLibrary. A name stands for the files, the config included, as they were when
// it was added or replaced. Nothing is compiled before it is asked for, and a change drops only the
// ready functions that reach what changed; callers who hold one keep a working one.
//
// A local function belongs to its model, and goes by "domain.Name" or "domain.Name:overload". An
// unknown name is NotFound everywhere, and adding a known one AlreadyExists. Files fail as in
// Runtime::Load. A failed change changes nothing. Thread-safe.
class FunctionLibrary {
 public:
  virtual ~FunctionLibrary() = default;

  // A model comes and goes with all its local functions.
  virtual absl::Status Add(const std::string& model, const std::string& path) = 0;
  virtual absl::Status Replace(const std::string& model, const std::string& path) = 0;
  virtual absl::Status Remove(const std::string& model) = 0;

  // These take the function of that name from the ONNX file at `path`. The functions that it calls
  // are `model`'s. InvalidArgument if it was written for another version of one of the model's
  // opsets.
  virtual absl::Status AddFunction(const std::string& model, const std::string& function,
                                   const std::string& path) = 0;
  virtual absl::Status ReplaceFunction(const std::string& model, const std::string& function,
                                       const std::string& path) = 0;
  // Whatever reaches the function is NotFound until it is added again.
  virtual absl::Status RemoveFunction(const std::string& model, const std::string& function) = 0;

  // In alphabetical order.
  virtual std::vector<std::string> Models() const = 0;
  virtual absl::StatusOr<std::vector<std::string>> Functions(const std::string& model) const = 0;

  // Returns the model, ready to run. Fails as Runtime::Load does, but messages start with the name.
  virtual absl::StatusOr<std::shared_ptr<const Model>> Get(const std::string& model,
                                                           const LoadOptions& options = {},
                                                           LoadReport* report = nullptr) = 0;

  // Likewise for one function by itself. ONNX gives its parameters no types, so `inputs` do; one
  // without a name takes the parameter's.
  virtual absl::StatusOr<std::shared_ptr<const Model>> GetFunction(
      const std::string& model, const std::string& function, absl::Span<const TensorSpec> inputs,
      const LoadOptions& options = {}, LoadReport* report = nullptr) = 0;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_FUNCTION_LIBRARY_H_
