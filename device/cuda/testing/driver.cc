// The test double of the CUDA driver's functions for devices, contexts, streams and events.

#include <cstdio>
#include <cstdlib>
#include <iterator>

#include "cuda.h"
#include "device/cuda/testing/machine.h"
#include "device/cuda/testing/memory.h"

struct CUevent_st : larder::cuda_double::Object {
  CUstream stream = nullptr;  // Null if it was never recorded.
  uint64_t count = 0;
};

namespace larder::cuda_double {
namespace {

CUctx_st gpus[] = {{.architecture = 80}, {.architecture = 90}};
bool initialized = false;

CUctx_st& GpuOf(CUdevice device) {
  if (!initialized) Violation("a call before cuInit");
  if (device < 0 || device >= std::ssize(gpus)) Violation("there is no device %d", device);
  return gpus[device];
}

void CheckAllReleased() {
  for (const CUctx_st& gpu : gpus) {
    if (gpu.retained > 0) Violation("leak: primary context");
  }
}

struct ErrorText {
  const char* name;
  const char* words;
};

ErrorText TextOf(CUresult error) {
  if (error == CUDA_ERROR_OUT_OF_MEMORY) return {"CUDA_ERROR_OUT_OF_MEMORY", "out of memory"};
  if (error == CUDA_ERROR_UNKNOWN) return {"CUDA_ERROR_UNKNOWN", "unknown error"};
  return {};
}

}  // namespace

extern "C" {

CUresult cuInit(unsigned flags) {
  const ApiCall call(__func__);
  if (flags != 0) return CUDA_ERROR_INVALID_VALUE;
  if (!call.fails() && !std::exchange(initialized, true)) std::atexit(CheckAllReleased);
  return call.result();
}

CUresult cuDriverGetVersion(int* version) {
  *version = CUDA_VERSION;
  return ApiCall(__func__).result();
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = TextOf(error).name;
  return *name == nullptr ? CUDA_ERROR_INVALID_VALUE : ApiCall(__func__).result();
}

CUresult cuGetErrorString(CUresult error, const char** words) {
  *words = TextOf(error).words;
  return *words == nullptr ? CUDA_ERROR_INVALID_VALUE : ApiCall(__func__).result();
}

CUresult cuDeviceGetCount(int* count) {
  const ApiCall call(__func__);
  *count = std::size(gpus);
  return initialized ? call.result() : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  const ApiCall call(__func__);
  *device = static_cast<CUdevice>(&GpuOf(ordinal) - gpus);
  return call.result();
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  const ApiCall call(__func__);
  std::snprintf(name, size, "Test double %d", GpuOf(device).architecture);
  return call.result();
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  const ApiCall call(__func__);
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      *value = GpuOf(device).architecture / 10;
      break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
      *value = GpuOf(device).architecture % 10;
      break;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
      *value = 1;  // So that kernels stride over even a test's work.
      break;
    default:
      Violation("attribute %d is not imitated", attribute);
  }
  return call.result();
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  const ApiCall call(__func__);
  GpuOf(device);
  *bytes = kMemoryOfEachGpu;
  return call.result();
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  const ApiCall call(__func__);
  if (call.fails()) return call.result();
  *context = &GpuOf(device);
  ++(*context)->retained;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  const ApiCall call(__func__);
  CUctx_st& gpu = GpuOf(device);
  if (gpu.retained == 0) Violation("a release of a context that is not retained");
  if (--gpu.retained > 0) return call.result();
  for (const Object* object : AllObjects()) {
    if (object->alive && object->context == &gpu) Violation("leak: %s", object->kind);
  }
  return call.result();
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = ContextStack().empty() ? nullptr : ContextStack().back();
  return ApiCall(__func__).result();
}

CUresult cuCtxSetCurrent(CUcontext context) {
  const ApiCall call(__func__);
  if (call.fails()) return call.result();
  if (!ContextStack().empty()) ContextStack().pop_back();
  if (context != nullptr) ContextStack().push_back(context);
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  const ApiCall call(__func__);
  if (!call.fails()) ContextStack().push_back(context);
  return call.result();
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  const ApiCall call(__func__);
  *context = call.context();
  ContextStack().pop_back();
  return call.result();
}

CUresult cuStreamCreate(CUstream* stream, unsigned /*flags*/) {
  const ApiCall call(__func__);
  if (!call.fails()) *stream = Create<CUstream_st>("stream", call.context());
  return call.result();
}

// The stream's queued work still runs, as with the real driver.
CUresult cuStreamDestroy(CUstream stream) {
  const ApiCall call(__func__);
  call.Use(stream).alive = false;
  return call.result();
}

CUresult cuStreamSynchronize(CUstream stream) {
  const ApiCall call(__func__);
  call.Use(stream).RunUntil(stream->queued);
  return call.result();
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned /*flags*/) {
  const ApiCall call(__func__);
  if (call.Use(event).stream != nullptr && !call.fails()) {
    call.Use(stream).Queue(
        [other = event->stream, count = event->count] { other->RunUntil(count); });
  }
  return call.result();
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  const ApiCall call(__func__);
  if (!call.fails()) *event = Create<CUevent_st>("event", call.context());
  return call.result();
}

CUresult cuEventDestroy(CUevent event) {
  const ApiCall call(__func__);
  call.Use(event).alive = false;
  return call.result();
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  const ApiCall call(__func__);
  if (call.fails()) return call.result();
  call.Use(event).stream = stream;
  event->count = call.Use(stream).queued;
  return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
  const ApiCall call(__func__);
  const bool is_early = call.Use(event).stream != nullptr && event->stream->done < event->count;
  return is_early && !call.fails() ? CUDA_ERROR_NOT_READY : call.result();
}

CUresult cuEventSynchronize(CUevent event) {
  const ApiCall call(__func__);
  if (call.Use(event).stream != nullptr) event->stream->RunUntil(event->count);
  return call.result();
}

}  // extern "C"

}  // namespace larder::cuda_double
