// A thin wrapper over ONNX Runtime's C API. It loads the shared library, turns the API's errors
// into absl::Status, and returns the API's objects in smart pointers.

#ifndef LARDER_FLOW_FALLBACK_LIBRARY_H_
#define LARDER_FLOW_FALLBACK_LIBRARY_H_

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/status.h"
#include "onnxruntime/core/session/onnxruntime_c_api.h"

namespace larder::fallback {

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// The shared library is never unloaded, since ONNX Runtime's values may outlive this object.
// Thread-safe.
class Library {
 public:
  // Fails as OnnxRuntime::Open does.
  static absl::StatusOr<std::shared_ptr<const Library>> Open(const std::string& name);

  explicit Library(const OrtApi& api) : api_(api) {}

  const OrtApi& api() const { return api_; }
  const OrtEnv* environment() const { return environment_.get(); }
  const OrtMemoryInfo* host_memory() const { return host_memory_.get(); }
  OrtAllocator* allocator() const { return allocator_; }

  // Converts `status` and releases it. The error codes are those listed at OnnxRuntime::NewSession.
  absl::Status Check(OrtStatus* status) const;

  // Calls a function whose last argument receives its result.
  template <typename T, typename Function, typename... Arguments>
  absl::StatusOr<T> Get(Function function, Arguments... arguments) const {
    T result{};
    LARDER_RETURN_IF_ERROR(Check(function(arguments..., &result)));
    return result;
  }

  // Like Get, for a result that must be freed with `release`.
  template <typename T, typename Function, typename... Arguments>
  absl::StatusOr<Owned<T>> Make(void (*release)(T*), Function function,
                                Arguments... arguments) const {
    LARDER_ASSIGN_OR_RETURN(T* const object, Get<T*>(function, arguments...));
    return Owned<T>(object, release);
  }

 private:
  const OrtApi& api_;
  Owned<OrtEnv> environment_{nullptr, nullptr};
  Owned<OrtMemoryInfo> host_memory_{nullptr, nullptr};
  OrtAllocator* allocator_ = nullptr;
};

}  // namespace larder::fallback

#endif  // LARDER_FLOW_FALLBACK_LIBRARY_H_
