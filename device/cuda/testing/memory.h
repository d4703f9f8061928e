// The device memory of the CUDA test double. Host code faults if it touches a device address, and
// no address is given out twice. Use this memory only while an ApiCall (see machine.h) holds the
// double's lock.

#ifndef LARDER_DEVICE_CUDA_TESTING_MEMORY_H_
#define LARDER_DEVICE_CUDA_TESTING_MEMORY_H_

#include <cstddef>

#include "cuda.h"

namespace larder::cuda_double {

inline constexpr size_t kMemoryOfEachGpu = size_t{2} << 30;

// Returns the host memory behind a device address. Aborts unless the range is aligned and lies
// within one live allocation of `context`.
std::byte* Translate(CUcontext context, CUdeviceptr address, size_t size, size_t alignment = 1);

}  // namespace larder::cuda_double

#endif  // LARDER_DEVICE_CUDA_TESTING_MEMORY_H_
