// Lets a test inject faults into the test doubles of NVIDIA's libraries, and count their calls.
//
// The doubles of libcuda, libnvrtc and libcublas are one shared library under those three names. It
// offers two GPUs, sm_80 and sm_90, with 2 GiB each. If the caller breaks a rule of the API, it
// prints "CUDA double:" and the rule, and aborts. Queued work runs when the host waits for it, or
// else some milliseconds later on a background thread, so that a missing wait causes a failure.

#ifndef LARDER_DEVICE_CUDA_TESTING_CONTROL_H_
#define LARDER_DEVICE_CUDA_TESTING_CONTROL_H_

#include <dlfcn.h>

#include <cstdint>
#include <string_view>

namespace larder::cuda_double {

// Thread-safe. A `prefix` selects the functions whose names start with it.
class Control {
 public:
  // Lets `skipped` matching calls pass and fails the next. A failing call that waits or releases
  // something still does so.
  virtual void Fail(std::string_view prefix, int64_t skipped = 0) = 0;

  // Cancels the fault. Returns the name of the function that it made fail, or an empty string.
  virtual std::string_view EndFault() = 0;

  virtual int64_t CountCalls(std::string_view prefix) = 0;

  // While `held` is set, queued work runs only when the host waits for it.
  virtual void Hold(bool held) = 0;

 protected:
  ~Control() = default;
};

// Returns null unless dlopen finds the double in place of the real driver.
inline Control* FindControl() {
  void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  void* const entry = library == nullptr ? nullptr : dlsym(library, "LarderCudaDoubleControl");
  return entry == nullptr ? nullptr : reinterpret_cast<Control* (*)()>(entry)();
}

}  // namespace larder::cuda_double

#endif  // LARDER_DEVICE_CUDA_TESTING_CONTROL_H_
