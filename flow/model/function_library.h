// A registry of models and their ONNX local functions, by name. Each can be run or replaced while
// the others stay loaded. See docs/reference/library.md.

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

// Made by Runtime::NewLibrary. A name stands for the model's files and config as they were when the
// name was added or replaced. Nothing is compiled before it is asked for. A change discards only
// the loaded models and functions that use what changed, and a caller who holds a discarded Model
// can keep running it.
//
// A local function belongs to its model, and is named "domain.Name" or "domain.Name:overload".
// Every method returns NotFound for an unknown name, and adding a name that exists is
// AlreadyExists. Bad files fail as in Runtime::Load. A failed change has no effect. Thread-safe.
class FunctionLibrary {
 public:
  virtual ~FunctionLibrary() = default;

  // These add, replace or remove a model together with all its local functions.
  virtual absl::Status Add(const std::string& model, const std::string& path) = 0;
  virtual absl::Status Replace(const std::string& model, const std::string& path) = 0;
  virtual absl::Status Remove(const std::string& model) = 0;

  // These take the function of that name from the ONNX file at `path`. Its calls go to the
  // functions of `model`, not of that file. InvalidArgument if the file has another version of one
  // of the model's opsets.
  virtual absl::Status AddFunction(const std::string& model, const std::string& function,
                                   const std::string& path) = 0;
  virtual absl::Status ReplaceFunction(const std::string& model, const std::string& function,
                                       const std::string& path) = 0;
  // Anything that calls the function, directly or not, is NotFound until the function is added
  // again.
  virtual absl::Status RemoveFunction(const std::string& model, const std::string& function) = 0;

  // In alphabetical order.
  virtual std::vector<std::string> Models() const = 0;
  virtual absl::StatusOr<std::vector<std::string>> Functions(const std::string& model) const = 0;

  // Returns the model, ready to run. Fails as Runtime::Load does, but messages start with the name.
  virtual absl::StatusOr<std::shared_ptr<const Model>> Get(const std::string& model,
                                                           const LoadOptions& options = {},
                                                           LoadReport* report = nullptr) = 0;

  // Like Get, for one local function. ONNX gives a function's parameters no types, so `inputs`
  // must. An input without a name takes the parameter's name.
  virtual absl::StatusOr<std::shared_ptr<const Model>> GetFunction(
      const std::string& model, const std::string& function, absl::Span<const TensorSpec> inputs,
      const LoadOptions& options = {}, LoadReport* report = nullptr) = 0;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_FUNCTION_LIBRARY_H_
