// One thread takes a block of rows through all the steps, so the threads never wait for each other
// between steps. The rows are ordered by length, longest first. The rows that are still running at
// a step then form a prefix of the block, and padding costs nothing. The products with the inputs
// do not depend on the states, so they are computed for several steps at once, which keeps them
// efficient even for a single row. No row's result depends on the block that it falls into.

#include "device/cpu/compute/recurrent/recurrent.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/numbers/rounding.h"
#include "base/status.h"
#include "device/cpu/compute/kernel.h"
#include "device/cpu/compute/matmul/gemm.h"
#include "device/cpu/compute/recurrent/cells.h"
#include "device/cpu/compute/recurrent/gate_weights.h"
#include "device/cpu/compute/recurrent/input_shares.h"
#include "device/cpu/host_memory.h"
#include "device/cpu/parallel.h"

namespace larder {
namespace {

// The most rows in one product. Their gates stay in the L2 cache beside the weights.
constexpr int64_t kMaxBlockRows = InputShares::kMostAtOnce;
// A launch with this many rows may be one tile of a batch, whose other tiles keep the other threads
// busy. It is therefore not cut into blocks so small that they would wait for their weights.
constexpr int64_t kFewestTileRows = 8;
constexpr int64_t kSharedBlockRows = 12;

// The matrix of the last two axes of `view`, at `index` of its first axis if it has three.
template <typename T = float>
Matrix<T> LastAxesOf(const TensorView& view, int64_t index = 0) {
  return {static_cast<T*>(view.data) + index * view.strides[0], view.strides[view.rank - 2],
          view.strides[view.rank - 1]};
}

// The constants of a layer. The last gate of kGruResetFirst multiplies the state only after its
// reset, so that gate's weights are apart. Other cells have no `last_gate_weights`.
struct RecurrentLayer {
  RecurrentSpec spec;
  int64_t width = 0;  // The width of a state.
  GateWeights input_weights;
  GateWeights state_weights;
  GateWeights last_gate_weights;
  float for_nan = 0;  // As in CellValues.

  int64_t columns() const { return input_weights.columns(); }
};

absl::StatusOr<RecurrentLayer> PackRecurrentLayer(const RecurrentSpec& spec,
                                                  absl::Span<const TensorView> constants) {
  const int64_t width = constants[1].sizes[0];
  const int64_t columns = constants[1].sizes[1];
  const int64_t split = spec.cell == RecurrentCell::kGruResetFirst ? 2 * width : columns;
  const bool has_biases = constants[2].sizes[0] > 0;
  const float zero = 0;
  const Matrix<const float> biases =
      has_biases ? LastAxesOf<const float>(constants[2]) : Matrix<const float>{&zero, 0, 0};
  LARDER_ASSIGN_OR_RETURN(GateWeights input, GateWeights::Pack(constants[0], biases, 0, columns));
  LARDER_ASSIGN_OR_RETURN(GateWeights state,
                          GateWeights::Pack(constants[1], biases.From(1, 0), 0, split));
  LARDER_ASSIGN_OR_RETURN(GateWeights last_gate,
                          GateWeights::Pack(constants[1], biases.From(1, 0), split, columns));
  return RecurrentLayer{spec,
                        width,
                        std::move(input),
                        std::move(state),
                        std::move(last_gate),
                        has_biases ? INFINITY : NAN};
}

struct SequenceRow {
  int64_t row = 0;
  int64_t length = 0;
};

// Runs one block of rows, on one thread.
class RecurrentBlock {
 public:
  static size_t ScratchSize(const RecurrentLayer& layer, int64_t rows, int64_t steps) {
    return (rows * (layer.columns() + 2 * layer.width) +
            InputShares::ScratchSize(layer.input_weights, rows * steps)) *
           sizeof(float);
  }

  // There are 1 to kMaxBlockRows `rows`, the longest first.
  RecurrentBlock(const RecurrentLayer& layer, absl::Span<const SequenceRow> rows,
                 absl::Span<const TensorView> inputs, const TensorView& output, float* scratch)
      : layer_(layer),
        rows_(rows),
        x_(inputs[0]),
        initial_(inputs[1]),
        output_(output),
        state_shares_{scratch, layer.columns()},
        hidden_{state_shares_.From(std::ssize(rows), 0).data, layer.width},
        second_(hidden_.From(std::ssize(rows), 0)) {}

  void Run() const {
    const int states = StateCountOf(layer_.spec.cell);
    for (int64_t i = 0; i < std::ssize(rows_); ++i) {
      for (int state = 0; state < states; ++state) {
        CopyRow(layer_.width, StateOf(i, state), LastAxesOf(initial_, rows_[i].row).From(state, 0));
      }
    }
    const std::vector<const float*> inputs = ListInputs();
    InputShares input_shares(layer_.input_weights, inputs, x_.strides[2],
                             second_.From(std::ssize(rows_), 0).data);
    absl::Span<const float* const> ready;
    for (int64_t step = 0; step < rows_.front().length; ++step) {
      if (ready.empty()) ready = input_shares.Next(InputsAtOnceFrom(step));
      const int64_t running = RunningAt(step);
      Advance(ready.first(running));
      ready.remove_prefix(running);
      for (int64_t i = 0; layer_.spec.every_step && i < running; ++i)
        CopyRow(layer_.width, OutputOf(i, PositionOf(i, step)), StateOf(i, 0));
    }
    for (int64_t i = 0; i < std::ssize(rows_); ++i) Finish(i);
  }

 private:
  Matrix<float> StateOf(int64_t i, int64_t state) const {
    return (state == 0 ? hidden_ : second_).From(i, 0);
  }

  Matrix<float> OutputOf(int64_t i, int64_t position) const {
    return LastAxesOf(output_, rows_[i].row).From(position, 0);
  }

  int64_t PositionOf(int64_t i, int64_t step) const {
    return layer_.spec.reverse ? rows_[i].length - 1 - step : step;
  }

  int64_t RunningAt(int64_t step) const {
    const auto runs = [&](const SequenceRow& row) { return step < row.length; };
    return std::ranges::partition_point(rows_, runs) - rows_.begin();
  }

  // The running rows of each step follow those of the step before.
  std::vector<const float*> ListInputs() const {
    std::vector<const float*> inputs;
    inputs.reserve(rows_.size() * rows_.front().length);
    for (int64_t step = 0; step < rows_.front().length; ++step) {
      for (int64_t i = 0, running = RunningAt(step); i < running; ++i)
        inputs.push_back(LastAxesOf(x_, rows_[i].row).From(PositionOf(i, step), 0).data);
    }
    return inputs;
  }

  // The number of inputs in as many steps as fit into one product.
  int64_t InputsAtOnceFrom(int64_t step) const {
    int64_t count = 0;
    for (; step < rows_.front().length && count + RunningAt(step) <= kMaxBlockRows; ++step)
      count += RunningAt(step);
    return count;
  }

  void Advance(absl::Span<const float* const> input_shares) const {
    const int64_t running = std::ssize(input_shares);
    const CellValues values = {running,      layer_.width, input_shares.data(), state_shares_.data,
                               hidden_.data, second_.data, layer_.for_nan};
    layer_.state_weights.Multiply(running, hidden_.data, state_shares_);
    if (layer_.spec.cell == RecurrentCell::kGruResetFirst) {
      ResetStates(values);
      layer_.last_gate_weights.Multiply(running, second_.data,
                                        state_shares_.From(0, 2 * layer_.width));
    }
    AdvanceStates(layer_.spec.cell, values);
  }

  // Writes the row's last states, or the zeros after its last step.
  void Finish(int64_t i) const {
    float zero = 0;
    const int64_t length = rows_[i].length;
    const bool every_step = layer_.spec.every_step;
    for (int64_t position = every_step ? length : 0; position < output_.sizes[1]; ++position) {
      CopyRow(layer_.width, OutputOf(i, position),
              every_step || length == 0 ? Matrix<float>{&zero, 0, 0} : StateOf(i, position));
    }
  }

  const RecurrentLayer& layer_;
  const absl::Span<const SequenceRow> rows_;
  const TensorView& x_;
  const TensorView& initial_;
  const TensorView& output_;
  // These lie in the scratch memory, before that of the InputShares. See CellValues.
  const Matrix<float> state_shares_;
  const Matrix<float> hidden_;
  const Matrix<float> second_;
};

class RecurrentKernel final : public CpuKernel {
 public:
  RecurrentKernel(RecurrentLayer layer, ThreadPool& pool)
      : CpuKernel(pool), layer_(std::move(layer)) {}

 private:
  absl::Status Run(absl::Span<const TensorView> inputs, const TensorView& output) const override {
    LARDER_ASSIGN_OR_RETURN(std::vector<SequenceRow> rows, ReadRows(inputs));
    const int64_t count = std::ssize(rows);
    const int64_t threads = std::min<int64_t>(
        pool().size(),
        count < kFewestTileRows ? count : std::max<int64_t>(count / kSharedBlockRows, 1));
    const int64_t blocks = std::min(CeilDiv(count, kMaxBlockRows * threads) * threads, count);
    const int64_t multiplies = CeilDiv(count, blocks) * inputs[0].sizes[1] *
                               (layer_.input_weights.depth() + layer_.width) * layer_.columns();
    const auto run_blocks = [&](int64_t begin, int64_t end) -> absl::Status {
      LARDER_ASSIGN_OR_RETURN(const Buffer scratch,
                              AllocateHostMemory(RecurrentBlock::ScratchSize(
                                  layer_, CeilDiv(count, blocks), inputs[0].sizes[1])));
      for (int64_t block = begin; block < end; ++block) {
        const int64_t first = block * count / blocks;
        const auto own = absl::MakeSpan(rows).subspan(first, (block + 1) * count / blocks - first);
        std::ranges::sort(own, std::greater(), &SequenceRow::length);
        RecurrentBlock(layer_, own, inputs, output, reinterpret_cast<float*>(scratch.data())).Run();
      }
      return absl::OkStatus();
    };
    return TryRanges(pool(), blocks, multiplies / kMultipliesPerCost, run_blocks);
  }

  absl::StatusOr<std::vector<SequenceRow>> ReadRows(absl::Span<const TensorView> inputs) const {
    const int64_t steps = inputs[0].sizes[1];
    std::vector<SequenceRow> rows(inputs[0].sizes[0]);
    for (int64_t row = 0; row < std::ssize(rows); ++row) {
      const int64_t length =
          layer_.spec.has_lengths
              ? static_cast<const int64_t*>(inputs[2].data)[row * inputs[2].strides[0]]
              : steps;
      if (length < 0 || length > steps) {
        return absl::InvalidArgumentError(
            absl::StrCat("a sequence's length is ", length, ", but there are ", steps, " steps"));
      }
      rows[row] = {row, length};
    }
    return rows;
  }

  const RecurrentLayer layer_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Kernel>> MakeRecurrentKernel(const RecurrentSpec& spec,
                                                            absl::Span<const TensorView> constants,
                                                            ThreadPool& pool) {
  LARDER_ASSIGN_OR_RETURN(RecurrentLayer layer, PackRecurrentLayer(spec, constants));
  return std::make_unique<RecurrentKernel>(std::move(layer), pool);
}

}  // namespace larder
