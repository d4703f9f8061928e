// Declares the functions and constants of ACL, Ascend's runtime library, that Larder uses. The
// library is loaded at run time, so building Larder needs no Ascend toolkit.

#ifndef LARDER_DEVICE_ASCEND_ACL_H_
#define LARDER_DEVICE_ASCEND_ACL_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

namespace larder::ascend {

// Both addresses of an asynchronous copy must be multiples of this. ACL's allocations are too.
inline constexpr size_t kAlignment = 64;

inline constexpr uint32_t kStreamFastLaunch = 0x1;
inline constexpr uint32_t kStreamFastSync = 0x2;
inline constexpr uint64_t kStopOnFailure = 1;
inline constexpr int kMallocHugeFirst = 0;
inline constexpr int kHbmMemory = 1;
inline constexpr int kEventComplete = 1;
inline constexpr int kHostToDevice = 1;
inline constexpr int kDeviceToHost = 2;
inline constexpr int kDeviceToDevice = 3;

inline constexpr int kSuccess = 0;
inline constexpr int kRepeatInitialize = 100002;

bool IsOverflow(int code);

// The name and address of one ACL function, which returns a result code.
template <typename... Arguments>
struct AclFunction {
  const char* name = nullptr;
  int (*address)(Arguments...) = nullptr;
};

// The loaded library. ACL's contexts, streams and events are `void*` here, and its enums are `int`.
struct Acl {
  // `library` is passed to dlopen; if it is empty, ACL's usual file names are tried. The library
  // stays loaded until the process ends. FailedPrecondition if it is missing or lacks a function.
  static absl::StatusOr<Acl> Load(const std::string& library);

  // A failure names the function, and carries ACL's code and message.
  template <typename... Parameters, typename... Arguments>
  absl::Status Call(const AclFunction<Parameters...>& function, Arguments... arguments) const {
    return StatusOf(function.name, function.address(arguments...));
  }
  // Converts a result code to a status. Call it at once, on the thread that got the code, because
  // ACL keeps only each thread's latest error message.
  absl::Status StatusOf(const char* function, int code) const;

  AclFunction<const char*> init{"aclInit"};
  AclFunction<uint32_t*> get_device_count{"aclrtGetDeviceCount"};
  AclFunction<int32_t> set_device{"aclrtSetDevice"};
  AclFunction<int32_t> reset_device{"aclrtResetDevice"};
  AclFunction<void**> get_current_context{"aclrtGetCurrentContext"};
  AclFunction<void*> set_current_context{"aclrtSetCurrentContext"};
  AclFunction<void**, uint32_t, uint32_t> create_stream{"aclrtCreateStreamWithConfig"};
  AclFunction<void*, uint64_t> set_failure_mode{"aclrtSetStreamFailureMode"};
  AclFunction<void*> synchronize_stream{"aclrtSynchronizeStream"};
  AclFunction<void*> destroy_stream{"aclrtDestroyStream"};
  AclFunction<void**, size_t, int> malloc_device{"aclrtMalloc"};
  AclFunction<void*> free_device{"aclrtFree"};
  AclFunction<void**, size_t> malloc_host{"aclrtMallocHost"};
  AclFunction<void*> free_host{"aclrtFreeHost"};
  AclFunction<void*, size_t, const void*, size_t, int> copy{"aclrtMemcpy"};
  AclFunction<void*, size_t, const void*, size_t, int, void*> copy_async{"aclrtMemcpyAsync"};
  AclFunction<int, size_t*, size_t*> get_memory_info{"aclrtGetMemInfo"};
  AclFunction<void**> create_event{"aclrtCreateEvent"};
  AclFunction<void*, void*> record_event{"aclrtRecordEvent"};
  AclFunction<void*, void*> wait_event{"aclrtStreamWaitEvent"};  // The stream comes first.
  AclFunction<void*> synchronize_event{"aclrtSynchronizeEvent"};
  AclFunction<void*, int*> query_event{"aclrtQueryEventStatus"};
  AclFunction<void*> destroy_event{"aclrtDestroyEvent"};
  const char* (*recent_message)() = nullptr;
};

}  // namespace larder::ascend

#endif  // LARDER_DEVICE_ASCEND_ACL_H_
