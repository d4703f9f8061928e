// Wraps NVIDIA's driver API, which is loaded at run time. Driver holds the API's functions, Card
// describes a GPU, and Gpu keeps a GPU's primary context open.

#ifndef LARDER_DEVICE_CUDA_DRIVER_H_
#define LARDER_DEVICE_CUDA_DRIVER_H_

#include <cstddef>
#include <memory>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cuda.h"
#include "device/cuda/import.h"

namespace larder::cuda {

// Every function here is in each driver for CUDA 12.0 or later.
struct Driver {
  // Loads and initialises the driver. FailedPrecondition if the driver is missing or too old, or
  // finds no GPU.
  static absl::StatusOr<Driver> Load(const std::string& file);

  // Converts a result to a status, whose message has the function's name and the driver's
  // description.
  absl::Status Check(CUresult result, const char* function) const;

  template <typename Function, typename... Arguments>
  absl::Status Call(Import<Function> Driver::* function, Arguments... arguments) const {
    return Check((this->*function).call(arguments...), (this->*function).name);
  }

  SharedLibrary library;
  int version = 0;  // 12040 for CUDA 12.4.

  LARDER_IMPORT(init, cuInit);
  LARDER_IMPORT(get_version, cuDriverGetVersion);
  LARDER_IMPORT(get_error_name, cuGetErrorName);
  LARDER_IMPORT(get_error_string, cuGetErrorString);

  LARDER_IMPORT(count_devices, cuDeviceGetCount);
  LARDER_IMPORT(get_device, cuDeviceGet);
  LARDER_IMPORT(get_name, cuDeviceGetName);
  LARDER_IMPORT(get_attribute, cuDeviceGetAttribute);
  LARDER_IMPORT(get_total_memory, cuDeviceTotalMem);

  LARDER_IMPORT(retain_context, cuDevicePrimaryCtxRetain);
  LARDER_IMPORT(release_context, cuDevicePrimaryCtxRelease);
  LARDER_IMPORT(get_context, cuCtxGetCurrent);
  LARDER_IMPORT(set_context, cuCtxSetCurrent);
  LARDER_IMPORT(push_context, cuCtxPushCurrent);
  LARDER_IMPORT(pop_context, cuCtxPopCurrent);

  LARDER_IMPORT(get_memory_info, cuMemGetInfo);
  LARDER_IMPORT(allocate, cuMemAlloc);
  LARDER_IMPORT(free, cuMemFree);
  LARDER_IMPORT(allocate_host, cuMemHostAlloc);
  LARDER_IMPORT(free_host, cuMemFreeHost);
  LARDER_IMPORT(upload, cuMemcpyHtoDAsync);
  LARDER_IMPORT(download, cuMemcpyDtoHAsync);
  LARDER_IMPORT(copy, cuMemcpyDtoDAsync);
  LARDER_IMPORT(fill, cuMemsetD8Async);

  LARDER_IMPORT(create_stream, cuStreamCreate);
  LARDER_IMPORT(destroy_stream, cuStreamDestroy);
  LARDER_IMPORT(synchronize_stream, cuStreamSynchronize);
  LARDER_IMPORT(wait_for_event, cuStreamWaitEvent);
  LARDER_IMPORT(create_event, cuEventCreate);
  LARDER_IMPORT(destroy_event, cuEventDestroy);
  LARDER_IMPORT(record_event, cuEventRecord);
  LARDER_IMPORT(query_event, cuEventQuery);
  LARDER_IMPORT(synchronize_event, cuEventSynchronize);

  LARDER_IMPORT(load_module, cuModuleLoadData);
  LARDER_IMPORT(unload_module, cuModuleUnload);
  LARDER_IMPORT(get_function, cuModuleGetFunction);
  LARDER_IMPORT(launch, cuLaunchKernel);
};

// The properties of a GPU that can be queried without creating a context.
struct Card {
  static absl::StatusOr<Card> Describe(const Driver& driver, int ordinal);

  int ordinal = 0;
  CUdevice device = 0;
  std::string name;
  int architecture = 0;  // 90 for sm_90.
  int multiprocessors = 0;
  size_t memory = 0;
};

// Holds a card's primary context, which it shares with any other user of CUDA in the process.
// Thread-safe.
class Gpu {
 public:
  static absl::StatusOr<std::unique_ptr<Gpu>> Open(Driver driver, Card card);

  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu();

  const Driver& driver() const { return driver_; }
  const Card& card() const { return card_; }

  absl::Status MakeCurrent() const { return driver_.Call(&Driver::set_context, context_); }

  // Runs `work` with this GPU's context current, whichever context the thread had. This is needed
  // because a destructor may run on any thread, and because an allocation in another GPU's context
  // would silently succeed.
  absl::Status RunInContext(absl::FunctionRef<absl::Status()> work) const;

  template <typename Function, typename... Arguments>
  absl::Status Call(Import<Function> Driver::* function, Arguments... arguments) const {
    return RunInContext([&] { return driver_.Call(function, arguments...); });
  }

 private:
  Gpu(Driver driver, Card card, CUcontext context)
      : driver_(std::move(driver)), card_(std::move(card)), context_(context) {}

  const Driver driver_;
  const Card card_;
  CUcontext context_;
};

inline CUdeviceptr AddressOf(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

}  // namespace larder::cuda

#endif  // LARDER_DEVICE_CUDA_DRIVER_H_
