// The inputs' shares of a recurrent layer's gates, which are the products of the inputs with their
// weights. The inputs are usually rows of a table, among which popular items and the padding occur
// many times, so the share of an input that repeats is computed once.

#ifndef LARDER_DEVICE_CPU_COMPUTE_RECURRENT_INPUT_SHARES_H_
#define LARDER_DEVICE_CPU_COMPUTE_RECURRENT_INPUT_SHARES_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "device/cpu/compute/matmul/gemm.h"
#include "device/cpu/compute/recurrent/gate_weights.h"

namespace larder {

// For one thread. A share has the same bits whether or not its input repeats.
class InputShares {
 public:
  static constexpr int64_t kMostAtOnce = 96;

  // The number of floats of scratch memory that an instance needs for `count` inputs.
  static int64_t ScratchSize(const GateWeights& weights, int64_t count);

  // `inputs` are in the order of their use, and the elements of each lie `stride` apart. They, the
  // weights and the scratch memory must outlive this object.
  InputShares(const GateWeights& weights, absl::Span<const float* const> inputs, int64_t stride,
              float* scratch);

  // The shares of the next `count` inputs, at most kMostAtOnce. They are valid until the next call.
  absl::Span<const float* const> Next(int64_t count);

 private:
  void ShareRepeatedInputs();
  // Queues the input's product, and returns where Multiply will put it if it writes to `to`.
  const float* Queue(const float* input, float* to);
  void Multiply(float* to);

  const GateWeights& weights_;
  const absl::Span<const float* const> inputs_;
  const int64_t stride_;
  // These lie in the scratch memory.
  float* const queue_;
  float* const latest_shares_;
  float* const repeated_shares_;
  std::vector<const float*> shares_;  // Null for an input that has none yet.
  int64_t queued_ = 0;
  int64_t next_ = 0;
};

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_RECURRENT_INPUT_SHARES_H_
