// A Context for the host, whose "device memory" is ordinary memory. The caller owns the context,
// and creating it cannot fail. device/context.h states thread safety and the errors of its methods.

#ifndef LARDER_DEVICE_CPU_CONTEXT_H_
#define LARDER_DEVICE_CPU_CONTEXT_H_

#include <memory>

#include "device/context.h"

namespace larder {

// The context's streams finish each piece of work before the call that queues it returns.
// Allocations of 2 MiB or more use huge pages, which take no physical memory until they are
// touched.
std::unique_ptr<Context> MakeCpuContext();

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_CONTEXT_H_
