// The "ascend" backend, for Huawei Ascend NPUs. The NPU only holds table rows, and the CPU does all
// the computing. Pass the backend to OpenDevice; device/device.h states ownership and thread
// safety.

#ifndef LARDER_DEVICE_ASCEND_BACKEND_H_
#define LARDER_DEVICE_ASCEND_BACKEND_H_

#include <string>

#include "device/device.h"

namespace larder {

struct AscendOptions {
  // The file name of ACL, Ascend's runtime library, as dlopen takes it. If empty, libacl_rt.so and
  // then libascendcl.so are tried.
  std::string library;
};

// ACL is loaded when a device is opened or listed, which fails with FailedPrecondition if it cannot
// be loaded. Other errors carry ACL's code and message. After work has failed on a device, the
// device is unusable until everyone who has it open has closed it.
Backend AscendBackend(const AscendOptions& options = {});

}  // namespace larder

#endif  // LARDER_DEVICE_ASCEND_BACKEND_H_
