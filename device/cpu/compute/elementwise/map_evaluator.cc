// A map is interpreted block by block. Each register has room for one block in an arena that stays
// in the L1 cache, and each step is one tight loop over the block. An operand whose block is
// contiguous is used in place; any other operand is copied through its register.

#include "device/cpu/compute/elementwise/map_evaluator.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/numbers/rounding.h"
#include "base/status.h"
#include "device/cpu/compute/strided_copy.h"
#include "device/cpu/parallel.h"
#include "device/kernel_check.h"

namespace larder {
namespace {

constexpr int64_t kArenaSize = 32768;
// Blocks hold a multiple of this many elements, which aligns every register to a cache line.
constexpr int64_t kBlockUnit = 64;
static_assert(kMaxMapRegisters * sizeof(int64_t) * kBlockUnit <= kArenaSize);
// A longer block would save little on the calls of the loops, and each launch fills a block for
// every constant.
constexpr int64_t kLongestBlock = 1024;
// For rows of this many elements for each step, giving each row its own block is cheaper than
// copying several rows into one block.
constexpr int64_t kLongRowPerStep = 96;

MapLoop FindLoop(const MapStep& step, DType operand_type) {
  if (const MapLoop loop = FindVectorLoop(step, operand_type)) return loop;
  return step.op == MapOp::kCast ? FindCastLoop(operand_type, step.type)
                                 : FindScalarLoop(step.op, operand_type);
}

// Writes the offset of each of the block's elements, and returns the end of what it wrote.
int64_t* WriteOffsets(const LoopBlock& block, int axis, const PerAxis& strides, int64_t offset,
                      int64_t* to) {
  for (int64_t i = 0, size = block.sizes[axis], stride = strides[axis]; i < size; ++i) {
    if (axis == 0) {
      *to++ = offset + i * stride;
    } else {
      to = WriteOffsets(block, axis - 1, strides, offset + i * stride, to);
    }
  }
  return to;
}

}  // namespace

// Evaluates a map over a range of blocks, on one thread. The loop nest has an operand for each
// input and each position step, in the order of the registers.
class MapEvaluator::Interpreter {
 public:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): registers are written before use.
  Interpreter(const MapEvaluator& map, const LoopNest& nest, absl::Span<const TensorView> inputs,
              const TensorView& output)
      : registers_(map.registers_),
        capacity_(RoundUp(nest.first_block().element_count, kBlockUnit)),
        nest_(nest),
        inputs_(inputs),
        output_(output) {
    const LoopBlock& block = nest.first_block();
    int64_t stride = 1;
    for (int axis = 0; axis < block.rank; stride *= block.sizes[axis++]) packed_[axis] = stride;
    for (size_t r = 0; r < registers_.size(); ++r) {
      values_[r] = StorageOf(r);
      if (r < inputs.size()) inputs_state_[r] = {nest.IsDense(static_cast<int>(r) + 1), 0, 0};
      if (registers_[r].source == Register::Source::kConstant) {
        CopyBlock({.sizes = {block.element_count, 1}}, registers_[r].element_size, StorageOf(r),
                  {1}, registers_[r].constant.data(), {});
      }
    }
  }

  absl::Status Run(int64_t begin, int64_t end) {
    const size_t last = registers_.size() - 1;
    const int64_t size = registers_[last].element_size;
    const bool in_place =
        registers_[last].source == Register::Source::kLoop && nest_.IsDense(LoopNest::kOutput);
    for (LoopNest::Cursor cursor(nest_, begin); begin < end; ++begin, cursor.Next()) {
      std::byte* to =
          static_cast<std::byte*>(output_.data) + cursor.OffsetOf(LoopNest::kOutput) * size;
      LARDER_RETURN_IF_ERROR(Evaluate(cursor, in_place ? to : StorageOf(last)));
      if (in_place) continue;
      CopyBlock(cursor.block(), size, to, nest_.strides(LoopNest::kOutput), values_[last], packed_);
    }
    return absl::OkStatus();
  }

 private:
  struct InputState {
    bool is_dense;
    // Which part of the input the register holds now, so that a broadcast input is copied only
    // once.
    int64_t offset;
    int64_t element_count;
  };

  std::byte* StorageOf(size_t r) { return arena_.data() + registers_[r].place * capacity_; }

  void Load(const LoopNest::Cursor& cursor, size_t r) {
    const int operand = static_cast<int>(r) + 1;
    const int64_t offset = cursor.OffsetOf(operand);
    const int64_t size = registers_[r].element_size;
    const std::byte* from = static_cast<const std::byte*>(inputs_[r].data) + offset * size;
    InputState& state = inputs_state_[r];
    if (state.is_dense) {
      values_[r] = from;
    } else if (state.offset != offset || state.element_count < cursor.block().element_count) {
      CopyBlock(cursor.block(), size, StorageOf(r), packed_, from, nest_.strides(operand));
      state = {false, offset, cursor.block().element_count};
    }
  }

  absl::Status Evaluate(const LoopNest::Cursor& cursor, std::byte* result) {
    const LoopBlock& block = cursor.block();
    for (size_t r = 0; r < inputs_.size(); ++r) Load(cursor, r);
    int operand = static_cast<int>(inputs_.size());
    for (size_t r = inputs_.size(); r < registers_.size(); ++r) {
      const Register& step = registers_[r];
      std::byte* to = r + 1 == registers_.size() ? result : StorageOf(r);
      if (step.source == Register::Source::kLoop) {
        const auto [first, second, third] = step.operands;
        LARDER_RETURN_IF_ERROR(
            step.loop(block.element_count, to, values_[first], values_[second], values_[third]));
      } else if (step.source == Register::Source::kPosition) {
        ++operand;
        WriteOffsets(block, block.rank - 1, nest_.strides(operand), cursor.OffsetOf(operand),
                     reinterpret_cast<int64_t*>(to));
      }
    }
    return absl::OkStatus();
  }

  alignas(64) std::array<std::byte, kArenaSize> arena_;
  std::array<const std::byte*, kMaxMapRegisters> values_;
  std::array<InputState, kMaxMapRegisters> inputs_state_;
  PerAxis packed_ = {};  // The strides of a block in a register.
  const absl::Span<const Register> registers_;
  const int64_t capacity_;
  const LoopNest& nest_;
  const absl::Span<const TensorView> inputs_;
  const TensorView& output_;
};

MapEvaluator::MapEvaluator(const MapSpec& spec) {
  std::vector<DType> types = spec.input_types;
  for (const DType type : types) {
    registers_.push_back({.element_size = static_cast<int64_t>(SizeOf(type))});
  }
  for (const MapStep& step : spec.steps) {
    registers_.push_back(Compile(step, types));
    types.push_back(step.type);
    cost_ += step.op >= MapOp::kSqrt && step.op <= MapOp::kSoftplus ? 4 : 1;
  }
  FuseThresholds(spec);
  PlaceRegisters();
}

MapEvaluator::Register MapEvaluator::Compile(const MapStep& step, absl::Span<const DType> types) {
  Register result = {.element_size = static_cast<int64_t>(SizeOf(step.type))};
  if (step.op == MapOp::kConstant) {
    result.source = Register::Source::kConstant;
    const bool is_real = IsFloatingPoint(step.type);
    const void* value = is_real ? static_cast<const void*>(&step.real) : &step.integer;
    const MapLoop cast = FindCastLoop(is_real ? DType::kFloat64 : DType::kInt64, step.type);
    cast(1, result.constant.data(), value, nullptr, nullptr).IgnoreError();  // No cast fails.
  } else if (step.op == MapOp::kPosition) {
    result.source = Register::Source::kPosition;
    result.axis = static_cast<int>(step.integer);
  } else {
    const int count = result.operand_count = OperandCountOf(step.op);
    result.source = Register::Source::kLoop;
    result.loop = FindLoop(step, types[step.operands[count - 1]]);
    std::copy_n(step.operands.begin(), count, result.operands.begin());
  }
  return result;
}

// Activations such as PReLU and ELU choose between a value and a replacement by comparing that
// value. One loop does both steps, and stores no bools.
void MapEvaluator::FuseThresholds(const MapSpec& spec) {
  const int first_step = static_cast<int>(spec.input_types.size());
  for (int r = first_step; r < std::ssize(registers_); ++r) {
    const MapStep& select = spec.steps[r - first_step];
    const auto [condition, if_true, if_false] = select.operands;
    if (select.op != MapOp::kSelect || select.type != DType::kFloat32 || condition < first_step)
      continue;
    const MapStep& less = spec.steps[condition - first_step];
    const bool keeps_above = less.operands[1] == if_true;
    if (less.op != MapOp::kLess || (!keeps_above && less.operands[0] != if_false)) continue;
    registers_[r].loop = FindThresholdLoop(keeps_above);
    registers_[r].operands = keeps_above ? std::array{if_true, less.operands[0], if_false}
                                         : std::array{if_false, less.operands[1], if_true};
    const auto reads_condition = [&, wanted = condition](const Register& reader) {
      return std::count(reader.operands.begin(), reader.operands.begin() + reader.operand_count,
                        wanted) > 0;
    };
    if (std::ranges::none_of(registers_, reads_condition)) {
      registers_[condition] = {.source = Register::Source::kNothing};
    }
  }
}

// A loop's result takes the place of an earlier result that no step reads any more, which is still
// in the cache. Inputs and constants keep their places, since they may serve the next block too.
void MapEvaluator::PlaceRegisters() {
  std::vector<size_t> last_reader(registers_.size());
  for (size_t r = 0; r < registers_.size(); ++r) {
    for (int i = 0; i < registers_[r].operand_count; ++i)
      last_reader[registers_[r].operands[i]] = r;
  }
  int64_t bytes_per_element = 0;
  std::vector<size_t> occupants;
  for (size_t r = 0; r < registers_.size(); ++r) {
    Register& one = registers_[r];
    if (one.source == Register::Source::kLoop) {
      const auto vacant = std::ranges::find_if(occupants, [&](size_t other) {
        return last_reader[other] < r && registers_[other].element_size == one.element_size;
      });
      if (vacant != occupants.end()) {
        one.place = registers_[*vacant].place;
        *vacant = r;
        continue;
      }
      occupants.push_back(r);
    }
    one.place = bytes_per_element;
    bytes_per_element += one.element_size;
  }
  block_capacity_ =
      std::min(kArenaSize / bytes_per_element / kBlockUnit * kBlockUnit, kLongestBlock);
}

void MapEvaluator::Divide(absl::Span<const TensorView> inputs, LoopNest& nest) const {
  for (const TensorView& input : inputs) nest.Add(input.strides);
  for (const Register& step : registers_) {
    if (step.source != Register::Source::kPosition) continue;
    // A position is the offset in an array that advances by one along its axis only.
    std::array<int64_t, kMaxRank> strides = {};
    strides[step.axis] = 1;
    nest.Add(strides);
  }
  nest.Divide(block_capacity_, kLongRowPerStep * (std::ssize(registers_) - std::ssize(inputs) + 1));
}

absl::Status MapEvaluator::Run(absl::Span<const TensorView> inputs,
                               const TensorView& output) const {
  LoopNest nest(output);
  Divide(inputs, nest);
  return Interpreter(*this, nest, inputs, output).Run(0, nest.block_count());
}

absl::Status MapEvaluator::Run(ThreadPool& pool, absl::Span<const TensorView> inputs,
                               const TensorView& output) const {
  LoopNest nest(output);
  Divide(inputs, nest);
  return TryRanges(pool, nest.block_count(), nest.first_block().element_count * cost_,
                   [&](int64_t begin, int64_t end) {
                     return Interpreter(*this, nest, inputs, output).Run(begin, end);
                   });
}

}  // namespace larder
