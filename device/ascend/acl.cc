#include "device/ascend/acl.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/shared_library.h"
#include "base/status.h"

namespace larder::ascend {
namespace {

absl::StatusCode StatusCodeOf(int code) {
  switch (code) {
    case 200000:  // ACL_ERROR_BAD_ALLOC
    case 207001:  // ACL_ERROR_RT_MEMORY_ALLOCATION
    case 207007:  // ACL_ERROR_RT_NO_EVENT_RESOURCE
    case 207008:  // ACL_ERROR_RT_NO_STREAM_RESOURCE
    case 207018:  // ACL_ERROR_RT_DEVICE_OOM
      return absl::StatusCode::kResourceExhausted;
    case 107001:  // ACL_ERROR_RT_INVALID_DEVICEID
    case 207004:  // ACL_ERROR_RT_NO_DEVICE
      return absl::StatusCode::kNotFound;
    case 207000:  // ACL_ERROR_RT_FEATURE_NOT_SUPPORT
      return absl::StatusCode::kUnimplemented;
    default:
      return absl::StatusCode::kInternal;
  }
}

}  // namespace

// The three codes report overflow on an AI Core, on a vector core, and on either kind of core.
bool IsOverflow(int code) { return code == 207003 || code == 207016 || code == 207017; }

absl::StatusOr<Acl> Acl::Load(const std::string& library) {
  std::vector<std::string> files = {library};
  if (library.empty()) files = {"libacl_rt.so", "libascendcl.so"};
  SharedLibrary opened("Ascend's runtime library", files);
  const auto find = [&]<typename T>(const char* name, T*& address) {
    address = opened.Find<T>(name);
  };
  const auto find_all = [&](auto&... functions) { (find(functions.name, functions.address), ...); };
  Acl acl;
  find_all(acl.init, acl.get_device_count, acl.set_device, acl.reset_device,
           acl.get_current_context, acl.set_current_context, acl.create_stream,
           acl.set_failure_mode, acl.synchronize_stream, acl.destroy_stream, acl.malloc_device,
           acl.free_device, acl.malloc_host, acl.free_host, acl.copy, acl.copy_async,
           acl.get_memory_info, acl.create_event, acl.record_event, acl.wait_event,
           acl.synchronize_event, acl.query_event, acl.destroy_event);
  find("aclGetRecentErrMsg", acl.recent_message);
  LARDER_RETURN_IF_ERROR(opened.status());
  return acl;
}

absl::Status Acl::StatusOf(const char* function, int code) const {
  if (code == kSuccess) return absl::OkStatus();
  const char* const recent = recent_message();
  std::string message = recent == nullptr ? "" : recent;
  // ACL's message may have several lines.
  std::ranges::replace_if(message, absl::ascii_isspace, ' ');
  absl::RemoveExtraAsciiWhitespace(&message);
  return {StatusCodeOf(code), absl::StrCat(function, " failed with ACL error ", code,
                                           message.empty() ? "" : ": ", message)};
}

}  // namespace larder::ascend
