// Loading ONNX models onto a device.

#ifndef LARDER_FLOW_MODEL_RUNTIME_H_
#define LARDER_FLOW_MODEL_RUNTIME_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "flow/model/model.h"
#include "flow/model/options.h"

namespace larder {

class FunctionLibrary;

// A device or a group, with its row caches, compile cache and loaded models. Thread-safe.
class Runtime {
 public:
  // Fails as OpenDevice does, or with InvalidArgument for a group that repeats a device, mixes
  // kinds or has more than 64.
  static absl::StatusOr<std::unique_ptr<Runtime>> Create(RuntimeOptions options);

  virtual ~Runtime() = default;

  // Loads an ONNX file, or returns the model already loaded from it if its files, config and
  // generations are still the right ones. The files stay open while the model lives: replace them
  // by renaming, never in place. Messages start with the path. NotFound for a missing file;
  // InvalidArgument or DataLoss for a damaged one; Unimplemented, listing them all, for operators
  // that neither Larder nor the fallback runs; FailedPrecondition if the fallback is needed and
  // cannot be opened. With a store, NotFound if it has no such generation, and FailedPrecondition
  // if that is unfinished or has other tables.
  virtual absl::StatusOr<std::shared_ptr<const Model>> Load(const std::string& path,
                                                            const LoadOptions& options = {},
                                                            LoadReport* report = nullptr) = 0;

  // Stops keeping the model from `path`. It goes when its last user lets go of it.
  virtual void Unload(const std::string& path) = 0;

  // An empty library on this device, with these caches. It may outlive the runtime.
  virtual std::unique_ptr<FunctionLibrary> NewLibrary() const = 0;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_RUNTIME_H_
