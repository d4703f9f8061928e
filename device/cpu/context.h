// The host as a device.

#ifndef LARDER_DEVICE_CPU_CONTEXT_H_
#define LARDER_DEVICE_CPU_CONTEXT_H_

#include <memory>

#include "device/context.h"

namespace larder {

// Its streams do their work before the call that queues it returns. Allocations of 2 MiB and more
// lie in huge pages, which cost nothing until they are touched.
std::unique_ptr<Context> MakeCpuContext();

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_CONTEXT_H_
