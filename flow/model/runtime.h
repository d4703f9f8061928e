// The entry point for scoring from C++. A Runtime loads ONNX models onto a device or a group of
// devices. See docs/reference/library.md.

#ifndef LARDER_FLOW_MODEL_RUNTIME_H_
#define LARDER_FLOW_MODEL_RUNTIME_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "flow/model/model.h"
#include "flow/model/options.h"

namespace larder {

class FunctionLibrary;

// Owns the devices, their row caches and the recently loaded models. Thread-safe.
class Runtime {
 public:
  // Fails as OpenDevice does, or with InvalidArgument for a group that repeats a device, mixes
  // kinds of device or has more than 64 devices.
  static absl::StatusOr<std::unique_ptr<Runtime>> Create(RuntimeOptions options);

  virtual ~Runtime() = default;

  // Loads an ONNX file. Returns the model already loaded from that path if its files, config and
  // generations are still current. The files stay open while the model lives, so replace them by
  // renaming, never in place.
  //
  // Error messages start with the path. NotFound for a missing file; InvalidArgument or DataLoss
  // for a damaged file; Unimplemented, listing them all, for operators that neither Larder nor the
  // fallback runs; FailedPrecondition if the fallback is needed and cannot be opened. With a store,
  // NotFound if the store has no suitable generation, and FailedPrecondition if the generation is
  // unfinished or its tables do not fit the model.
  virtual absl::StatusOr<std::shared_ptr<const Model>> Load(const std::string& path,
                                                            const LoadOptions& options = {},
                                                            LoadReport* report = nullptr) = 0;

  // Drops the runtime's reference to the model from `path`. The model is destroyed when its last
  // user releases it.
  virtual void Unload(const std::string& path) = 0;

  // Returns an empty library that uses this runtime's devices and caches. It may outlive the
  // runtime.
  virtual std::unique_ptr<FunctionLibrary> NewLibrary() const = 0;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_RUNTIME_H_
