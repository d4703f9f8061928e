// The vectorised loops of the attention kernel, each of which handles one block of queries on the
// calling thread.
//
// Every query of a block has its own lane. The keys and the values are then read one float at a
// time, wherever they lie, so no layout needs a copy and no head is too narrow, and the softmax
// never combines lanes. The keys are taken in chunks, and the running sums are scaled down whenever
// a chunk raises a query's highest score.

#ifndef LARDER_DEVICE_CPU_COMPUTE_ATTENTION_QUERY_BLOCK_H_
#define LARDER_DEVICE_CPU_COMPUTE_ATTENTION_QUERY_BLOCK_H_

#include <array>
#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "device/cpu/compute/attention/score_chain.h"
#include "device/cpu/compute/matmul/gemm.h"

namespace larder {

// No instruction set has blocks of more queries than this.
inline constexpr int64_t kMostQueriesInBlock = 32;
// The scores of this many keys stay in the L1 cache.
inline constexpr int64_t kKeysInChunk = 128;

// An operand of the scores for one block. The floats of key j, one for each query that a block can
// hold, start at `data + j * key_stride`.
struct PackedOperand {
  const float* data = nullptr;
  int64_t key_stride = 0;
};

struct PackedStage {
  ScoreOp op = ScoreOp::kAdd;
  PackedOperand operand;
  PackedOperand condition;
};

// The keys outside [begin, end) are masked for the whole block: unless the products are unusually
// large, none of their scores exceeds the query's `ceiling`, which is very low.
struct VisibleKeys {
  int64_t begin = 0;
  int64_t end = 0;
  std::array<float, kMostQueriesInBlock> ceiling = {};
};

// The largest magnitudes among one head's keys and values, or NaN. They are measured when first
// needed, and serve all of the head's blocks.
struct Magnitudes {
  std::optional<float> keys;
  std::optional<float> values;
};

// What all the heads of a block have in common.
struct QueryBlock {
  int64_t query_count = 0;
  int64_t key_count = 0;  // At least 1.
  int64_t depth = 0;      // The columns of the queries and the keys.
  int64_t width = 0;      // The columns of the values.
  // Multiplies the products before the stages do their work.
  float scale = 1;
  absl::Span<const PackedStage> stages;
  VisibleKeys visible;
  bool zero_nan_weights = false;
  // Aligned to a cache line, with `block_size` floats for each column of the queries, for each
  // column of the values, and for each key of a chunk.
  float* scratch = nullptr;
};

// One head's operands. The queries and the output start at the block's first row.
struct Head {
  Matrix<const float> queries;
  Matrix<const float> keys;
  Matrix<const float> values;
  Matrix<float> output;
};

struct QueryBlockLoops {
  // The most queries in a block.
  int64_t block_size;
  // Copies from[queries, keys] to the layout of a PackedOperand whose key stride is `block_size`.
  void (*pack)(int64_t queries, int64_t keys, const Matrix<const float>& from, float* to);
  // Sets `block.visible` from the block's stages.
  void (*find_visible_keys)(QueryBlock& block);
  // Skips the keys that are not visible only if their weights are sure to be zero.
  void (*attend)(const QueryBlock& block, const Head& head, Magnitudes& magnitudes);
};

// The loops for this processor.
QueryBlockLoops FindQueryBlockLoops();

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_ATTENTION_QUERY_BLOCK_H_
