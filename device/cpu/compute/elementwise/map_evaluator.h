// Evaluates a MapSpec on tensors in host memory, for the map kernel and for kernels that contain a
// map.

#ifndef LARDER_DEVICE_CPU_COMPUTE_ELEMENTWISE_MAP_EVALUATOR_H_
#define LARDER_DEVICE_CPU_COMPUTE_ELEMENTWISE_MAP_EVALUATOR_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/thread_pool.h"
#include "device/cpu/compute/elementwise/map_loops.h"
#include "device/cpu/compute/loop_nest.h"
#include "device/kernel_spec.h"
#include "device/tensor.h"

namespace larder {

// Thread-safe. Running allocates nothing.
class MapEvaluator {
 public:
  // `spec` must be well-formed.
  explicit MapEvaluator(const MapSpec& spec);

  // The operands must suit the spec, and have at least one element. Fails as the map's steps do.
  // The first form runs on the calling thread.
  absl::Status Run(absl::Span<const TensorView> inputs, const TensorView& output) const;
  absl::Status Run(ThreadPool& pool, absl::Span<const TensorView> inputs,
                   const TensorView& output) const;

  // The cost of one element, in the units of ForRanges.
  int64_t cost() const { return cost_; }

 private:
  struct Register {
    enum class Source : uint8_t { kInput, kConstant, kPosition, kLoop, kNothing };

    Source source = Source::kInput;
    int64_t element_size = 0;
    // The register's place in the arena, in bytes for each element of a block.
    int64_t place = 0;
    alignas(int64_t) std::array<std::byte, sizeof(int64_t)> constant = {};
    int axis = 0;
    MapLoop loop = nullptr;
    int operand_count = 0;
    std::array<int, 3> operands = {};
  };

  class Interpreter;

  static Register Compile(const MapStep& step, absl::Span<const DType> types);
  void FuseThresholds(const MapSpec& spec);
  void PlaceRegisters();
  void Divide(absl::Span<const TensorView> inputs, LoopNest& nest) const;

  std::vector<Register> registers_;
  int64_t block_capacity_ = 0;
  int64_t cost_ = 1;
};

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_ELEMENTWISE_MAP_EVALUATOR_H_
