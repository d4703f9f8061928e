// Generates the CUDA C++ source of each kernel. A source is a short entry point that calls the
// templates in kernels/, whose text is embedded in the binary.

#ifndef LARDER_DEVICE_CUDA_KERNEL_SOURCE_H_
#define LARDER_DEVICE_CUDA_KERNEL_SOURCE_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "device/kernel_spec.h"

namespace larder::cuda {

struct KernelHeader {
  const char* path;
  const char* text;
};

absl::Span<const KernelHeader> KernelHeaders();

// A translation unit with one kernel, which takes a structure of kernels/arguments.h.
struct KernelSource {
  std::string name;
  std::string text;
};

// A map's operands are its output, the inputs that it reads, and a counter for each axis whose
// positions it takes. A step reads at most three inputs, so a map within kMaxMapRegisters never has
// more operands than this.
inline constexpr int kMaxMapOperands = 52;

struct MapPlan {
  std::vector<int> inputs;
  std::vector<int> position_axes;
  bool can_fail = false;
};

// The specs that are passed to these functions must be well-formed.
MapPlan PlanMap(const MapSpec& spec);

KernelSource SourceOf(const MapSpec& spec);
KernelSource SourceOf(const MatMulSpec& spec);
KernelSource SourceOf(const ReduceSpec& spec);
KernelSource SourceOf(const SoftmaxSpec& spec);
KernelSource SourceOf(const NormalizeSpec& spec);
KernelSource SourceOf(const GatherSpec& spec);
KernelSource SourceOf(const TopKSpec& spec);
KernelSource SourceOf(const CumSumSpec& spec);
KernelSource SourceOf(const ScatterSpec& spec);

KernelSource PoolSource();
KernelSource UpdateSource();
KernelSource SwapSource();

}  // namespace larder::cuda

#endif  // LARDER_DEVICE_CUDA_KERNEL_SOURCE_H_
