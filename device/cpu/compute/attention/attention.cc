// Each item of the stacks, which is one head of one input row, is called a head here. The unit of
// work is one block of queries in a group of consecutive heads. The heads of a group usually share
// their masks, which are then computed and packed once for the block.

#include "device/cpu/compute/attention/attention.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "base/numbers/rounding.h"
#include "base/status.h"
#include "device/cpu/compute/attention/query_block.h"
#include "device/cpu/compute/attention/score_chain.h"
#include "device/cpu/compute/elementwise/map_evaluator.h"
#include "device/cpu/compute/kernel.h"
#include "device/cpu/compute/matmul/matrix_stack.h"
#include "device/cpu/host_memory.h"
#include "device/cpu/parallel.h"

namespace larder {
namespace {

constexpr int64_t kHeadsInGroup = 16;
// An operand is computed for this many keys at a time, and packed while it is in the cache.
constexpr int64_t kKeysComputedAtOnce = 512;
// The inputs of the scores, after the products, are the kernel's inputs from this position on.
constexpr int kFirstOther = 3;

// What the kernel keeps of its spec.
struct AttentionPlan {
  ScoreChain chain;
  std::vector<MapEvaluator> evaluators;  // For each operand of the chain.
  bool zero_nan_weights = false;
  QueryBlockLoops loops;
};

// Does a range of the units of work, on one thread.
class AttentionWorker {
 public:
  AttentionWorker(const AttentionPlan& plan, absl::Span<const TensorView> inputs,
                  const TensorView& output)
      : plan_(plan),
        inputs_(inputs),
        output_(output),
        block_size_(plan.loops.block_size),
        block_{.key_count = RowsOf(inputs[1]),
               .depth = ColumnsOf(inputs[0]),
               .width = ColumnsOf(output),
               .zero_nan_weights = plan.zero_nan_weights} {
    for (const ScoreChain::Operand& operand : plan.chain.operands)
      operands_.push_back(Examine(operand));
  }

  absl::Status Run(int64_t begin, int64_t end) {
    LARDER_ASSIGN_OR_RETURN(const Buffer memory, AllocateScratch());
    const int64_t blocks = CeilDiv(RowsOf(output_), block_size_);
    std::array<Magnitudes, kHeadsInGroup> magnitudes;
    for (int64_t unit = begin; unit < end; ++unit) {
      if (unit % blocks == 0) magnitudes = {};
      // Blocks are counted from the last query. Under a causal mask, the costly blocks then start
      // first, and the block that wastes lanes has the fewest keys.
      const int64_t stop = RowsOf(output_) - unit % blocks * block_size_;
      const int64_t query = std::max<int64_t>(stop - block_size_, 0);
      block_.query_count = stop - query;
      const int64_t first_head = unit / blocks * kHeadsInGroup;
      const int64_t heads = std::min(ItemCountOf(output_) - first_head, kHeadsInGroup);
      ItemCursor head(output_, first_head);
      for (int64_t i = 0; i < heads; ++i, head.Next()) {
        LARDER_RETURN_IF_ERROR(PrepareBlock(head, query));
        plan_.loops.attend(
            block_,
            {head.MatrixOf<const float>(inputs_[0]).From(query, 0),
             head.MatrixOf<const float>(inputs_[1]), head.MatrixOf<const float>(inputs_[2]),
             head.MatrixOf<float>(output_).From(query, 0)},
            magnitudes[i]);
      }
    }
    return absl::OkStatus();
  }

 private:
  struct OperandState {
    // Strides that give two heads the same offset exactly if the operand is the same for both.
    std::array<int64_t, kMaxRank> identity = {};
    bool varies_with_query = false;
    bool varies_with_key = false;
    float* packed = nullptr;
    // The head's identity and the first query for which `packed` was filled.
    std::pair<int64_t, int64_t> holds = {-1, -1};
  };

  const TensorView& ViewOf(int score_input) const { return inputs_[kFirstOther + score_input - 1]; }

  OperandState Examine(const ScoreChain::Operand& operand) const {
    const auto varies = [&](int axis) {
      return std::ranges::any_of(operand.inputs, [&](int input) {
        return ViewOf(input).strides[axis] != 0 && ViewOf(input).sizes[axis] > 1;
      });
    };
    OperandState state = {.varies_with_query = varies(output_.rank - 2),
                          .varies_with_key = varies(output_.rank - 1)};
    int64_t stride = 1;
    for (int axis = 0; axis < output_.rank - 2; stride *= output_.sizes[axis++]) {
      state.identity[axis] = varies(axis) ? stride : 0;
    }
    return state;
  }

  int64_t KeysOf(const OperandState& state) const {
    return state.varies_with_key ? block_.key_count : 1;
  }

  absl::StatusOr<Buffer> AllocateScratch() {
    const int64_t computed_rows = std::min(block_.key_count, kKeysComputedAtOnce);
    int64_t rows =
        computed_rows + block_.depth + block_.width + std::min(block_.key_count, kKeysInChunk);
    for (const OperandState& state : operands_) rows += KeysOf(state);
    LARDER_ASSIGN_OR_RETURN(Buffer memory, AllocateHostMemory(rows * block_size_ * sizeof(float)));
    computed_ = reinterpret_cast<float*>(memory.data());
    block_.scratch = computed_ + computed_rows * block_size_;
    for (OperandState& state : operands_) {
      state.packed = std::exchange(block_.scratch, block_.scratch + KeysOf(state) * block_size_);
    }
    return memory;
  }

  // Brings the block's stages up to date, doing only what differs from the last head and block.
  absl::Status PrepareBlock(const ItemCursor& head, int64_t query) {
    bool changed = std::exchange(prepared_query_, query) != query;
    for (size_t i = 0; i < operands_.size(); ++i) {
      OperandState& state = operands_[i];
      const std::pair wanted(head.Offset(state.identity),
                             state.varies_with_query ? query : int64_t{0});
      if (std::exchange(state.holds, wanted) == wanted) continue;
      LARDER_RETURN_IF_ERROR(PackOperand(i, head, query));
      changed = true;
    }
    if (changed) {
      ListStages();
      plan_.loops.find_visible_keys(block_);
    }
    return absl::OkStatus();
  }

  absl::Status PackOperand(size_t index, const ItemCursor& head, int64_t query) {
    const ScoreChain::Operand& operand = plan_.chain.operands[index];
    const OperandState& state = operands_[index];
    const int64_t queries = state.varies_with_query ? block_.query_count : 1;
    for (int64_t key = 0; key < KeysOf(state); key += kKeysComputedAtOnce) {
      const int64_t keys = std::min(KeysOf(state) - key, kKeysComputedAtOnce);
      Matrix<const float> values = {computed_, keys};
      if (operand.map.steps.empty()) {
        values = head.MatrixOf<const float>(ViewOf(operand.inputs[0])).From(query, key);
      } else {
        absl::InlinedVector<TensorView, 6> parts;
        for (const int input : operand.inputs)
          parts.push_back(PartOf(ViewOf(input), head, {query, key}, {queries, keys}));
        LARDER_RETURN_IF_ERROR(plan_.evaluators[index].Run(
            parts, TensorView::Contiguous(DType::kFloat32, {queries, keys}, computed_)));
      }
      if (!state.varies_with_query) values.row_stride = 0;
      plan_.loops.pack(queries, keys, values, state.packed + key * block_size_);
    }
    return absl::OkStatus();
  }

  static TensorView PartOf(const TensorView& stack, const ItemCursor& head,
                           std::array<int64_t, 2> start, std::array<int64_t, 2> sizes) {
    TensorView part = {.type = stack.type,
                       .rank = 2,
                       .sizes = {sizes[0], sizes[1]},
                       .strides = {stack.strides[stack.rank - 2], stack.strides[stack.rank - 1]}};
    const int64_t offset =
        head.Offset(stack.strides) + start[0] * part.strides[0] + start[1] * part.strides[1];
    part.data =
        static_cast<std::byte*>(stack.data) + offset * static_cast<int64_t>(SizeOf(stack.type));
    return part;
  }

  // The first stages usually scale all products alike, which is cheaper to do to the queries. An
  // extreme factor stays a stage, so that only what overflows in the model overflows here.
  void ListStages() {
    constexpr float kWidestScale = 0x1p16F;
    const auto packed = [&](int index) {
      return PackedOperand{operands_[index].packed,
                           operands_[index].varies_with_key ? block_size_ : 0};
    };
    block_.scale = 1;
    stages_.clear();
    for (const ScoreChain::Stage& stage : plan_.chain.stages) {
      const OperandState& state = operands_[stage.operand];
      const bool scales = stage.op == ScoreOp::kMultiply || stage.op == ScoreOp::kDivide;
      if (scales && stages_.empty() && !state.varies_with_query && !state.varies_with_key) {
        const float scale = stage.op == ScoreOp::kMultiply ? block_.scale * *state.packed
                                                           : block_.scale / *state.packed;
        if (std::abs(scale) < kWidestScale && std::abs(scale) > 1 / kWidestScale) {
          block_.scale = scale;
          continue;
        }
      }
      stages_.push_back({stage.op, packed(stage.operand), packed(stage.condition)});
    }
    block_.stages = stages_;
  }

  const AttentionPlan& plan_;
  const absl::Span<const TensorView> inputs_;
  const TensorView& output_;
  const int64_t block_size_;
  QueryBlock block_;
  int64_t prepared_query_ = -1;
  absl::InlinedVector<OperandState, 6> operands_;
  absl::InlinedVector<PackedStage, 4> stages_;
  float* computed_ = nullptr;  // An operand before it is packed.
};

class AttentionKernel final : public CpuKernel {
 public:
  AttentionKernel(const AttentionSpec& spec, ThreadPool& pool)
      : CpuKernel(pool),
        plan_{SplitScores(spec), {}, spec.zero_nan_weights, FindQueryBlockLoops()} {
    for (const ScoreChain::Operand& operand : plan_.chain.operands)
      plan_.evaluators.emplace_back(operand.map);
  }

 private:
  absl::Status Run(absl::Span<const TensorView> inputs, const TensorView& output) const override {
    // What the softmax costs for each score, in multiply-adds.
    constexpr int64_t kSoftmaxCost = 16;
    const int64_t keys = RowsOf(inputs[1]);
    if (keys == 0) return MapEvaluator({.steps = {{.op = MapOp::kConstant}}}).Run({}, output);
    const int64_t heads = ItemCountOf(output);
    const int64_t block_size = plan_.loops.block_size;
    const int64_t multiplies = std::min(heads, kHeadsInGroup) * block_size * keys *
                               (ColumnsOf(inputs[0]) + ColumnsOf(output) + kSoftmaxCost);
    return TryRanges(pool(), CeilDiv(heads, kHeadsInGroup) * CeilDiv(RowsOf(output), block_size),
                     CeilDiv(multiplies, kMultipliesPerCost), [&](int64_t begin, int64_t end) {
                       return AttentionWorker(plan_, inputs, output).Run(begin, end);
                     });
  }

  AttentionPlan plan_;
};

}  // namespace

std::unique_ptr<Kernel> MakeCpuKernel(const AttentionSpec& spec, ThreadPool& pool) {
  return std::make_unique<AttentionKernel>(spec, pool);
}

}  // namespace larder
