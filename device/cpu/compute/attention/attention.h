// The CPU kernel for AttentionSpec. Its working memory grows with the number of keys alone, and it
// skips the keys that are masked for a whole block of queries, such as half of a causal attention.

#ifndef LARDER_DEVICE_CPU_COMPUTE_ATTENTION_ATTENTION_H_
#define LARDER_DEVICE_CPU_COMPUTE_ATTENTION_ATTENTION_H_

#include <memory>

#include "base/thread_pool.h"
#include "device/compute_kernels.h"
#include "device/kernel_spec.h"

namespace larder {

std::unique_ptr<Kernel> MakeCpuKernel(const AttentionSpec& spec, ThreadPool& pool);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_ATTENTION_ATTENTION_H_
