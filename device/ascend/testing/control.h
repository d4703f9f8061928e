// Lets a test inject faults into the fake ACL library, pause its copies and inspect its state. The
// fake is loaded into the test's own process.

#ifndef LARDER_DEVICE_ASCEND_TESTING_CONTROL_H_
#define LARDER_DEVICE_ASCEND_TESTING_CONTROL_H_

#include <dlfcn.h>

#include <cstdint>
#include <string>
#include <vector>

#include "absl/log/check.h"

namespace larder::ascend {

// Functions are identified by their names in ACL, such as "aclrtMalloc". Thread-safe.
class FakeAclControl {
 public:
  struct StreamSettings {
    uint32_t flags = 0;
    uint64_t failure_mode = 0;
  };

  // Use this as a function name to fail or count queued copies at the time when they run.
  static constexpr const char* kQueuedCopy = "a queued copy";

  // Loads the fake under ACL's file name, as the backend does.
  static FakeAclControl& Get() {
    void* const library = dlopen("libacl_rt.so", RTLD_NOW | RTLD_LOCAL);
    void* const get = library == nullptr ? nullptr : dlsym(library, "LarderFakeAclControl");
    CHECK(get != nullptr) << "LD_LIBRARY_PATH does not lead to the double of ACL";
    return *reinterpret_cast<FakeAclControl* (*)()>(get)();
  }

  virtual ~FakeAclControl() = default;

  // Lets `successes` calls of `function` pass, and makes the next call return `code`. A failing
  // call that waits or releases something still does so; any other failing call has no effect.
  virtual void FailAfter(const std::string& function, int64_t successes, int code) = 0;
  // Cancels the failure that FailAfter planned. Returns whether it was still pending.
  virtual bool CancelFailure() = 0;

  // While `hold` is set, each stream pauses before its next copy.
  virtual void HoldCopies(bool hold) = 0;

  virtual int64_t count(const std::string& function) const = 0;
  // The names of the functions that have been called.
  virtual std::vector<std::string> functions() const = 0;
  // The settings of the streams that exist now.
  virtual std::vector<StreamSettings> streams() const = 0;
  // How many calls of aclrtSetDevice have no matching aclrtResetDevice yet.
  virtual int device_holds() const = 0;
};

}  // namespace larder::ascend

#endif  // LARDER_DEVICE_ASCEND_TESTING_CONTROL_H_
