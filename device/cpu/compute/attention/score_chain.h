// Splits the scores of an AttentionSpec into the stages that change the products, and the operands
// of those stages. An operand, such as a mask, does not depend on the queries or the keys, so the
// kernel can compute it once for many heads, and see from it which keys do not matter.

#ifndef LARDER_DEVICE_CPU_COMPUTE_ATTENTION_SCORE_CHAIN_H_
#define LARDER_DEVICE_CPU_COMPUTE_ATTENTION_SCORE_CHAIN_H_

#include <cstdint>
#include <vector>

#include "device/kernel_spec.h"

namespace larder {

// A condition holds where it is not zero.
enum class ScoreOp : uint8_t { kAdd, kSubtract, kMultiply, kDivide, kReplaceIf, kReplaceUnless };

struct ScoreChain {
  struct Operand {
    // The inputs of `map`, as positions among the inputs of the scores.
    std::vector<int> inputs;
    MapSpec map;  // Gives float32.
  };

  struct Stage {
    ScoreOp op = ScoreOp::kAdd;
    // Positions in `operands`. They are equal unless the stage replaces scores.
    int operand = 0;
    int condition = 0;
  };

  std::vector<Operand> operands;
  std::vector<Stage> stages;
};

// `spec` must be well-formed.
ScoreChain SplitScores(const AttentionSpec& spec);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_ATTENTION_SCORE_CHAIN_H_
