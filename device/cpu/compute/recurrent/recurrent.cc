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
#include "device/cpu/host_memory.h"
#include "device/cpu/parallel.h"

namespace larder {
namespace {

// The most rows in one product. Their gates stay in the L2 cache beside the weights.
constexpr int64_t kMaxBlockRows = 96;
// A launch with this many rows may be one tile of a batch, whose other tiles keep the other threads
// busy. It is therefore not cut into blocks so small that they would wait for their weights.
constexpr int64_t kFewestTileRows = 8;
constexpr int64_t kSharedBlockRows = 12;

// The matrix of the last two axes of `view`, at `index` of its first axis if it has three.
Matrix<float> LastAxesOf(const TensorView& view, int64_t index = 0) {
  return {static_cast<float*>(view.data) + index * view.strides[0], view.strides[view.rank - 2],
          view.strides[view.rank - 1]};
}

void CopyFloats(int64_t count, const Matrix<float>& to, const Matrix<float>& from) {
  if (to.column_stride == 1 && from.column_stride == 1) {
    std::copy_n(from.data, count, to.data);
  } else {
    for (int64_t i = 0; i < count; ++i) to(0, i) = from(0, i);
  }
}

// Some columns of a weight matrix, packed into panels.
class GateWeights {
 public:
  static absl::StatusOr<GateWeights> Pack(const TensorView& weights, int64_t begin, int64_t end) {
    GateWeights packed(weights.sizes[0], end - begin);
    const int64_t count = packed.k_ * CeilDiv(packed.n_, kPanelWidth) * kPanelWidth;
    LARDER_ASSIGN_OR_RETURN(packed.memory_, AllocateHostMemory(count * sizeof(float)));
    const Matrix<const float> from = {static_cast<const float*>(weights.data), weights.strides[0],
                                      weights.strides[1]};
    for (int64_t j = 0; j < packed.n_; j += kPanelWidth) {
      PackPanel(packed.k_, std::min(packed.n_ - j, kPanelWidth), from.From(0, begin + j),
                packed.PanelAt(j));
    }
    return packed;
  }

  // Sets c = a * weights + addend, where a is contiguous and has `rows` rows.
  void Multiply(int64_t rows, const float* a, const Matrix<const float>& addend,
                const Matrix<float>& c) const {
    for (int64_t j = 0; j < n_; j += kPanelWidth) {
      MultiplyPacked({rows,
                      k_,
                      std::min(n_ - j, kPanelWidth),
                      {a, k_},
                      {PanelAt(j), kPanelWidth},
                      c.From(0, j)},
                     {.addend = addend.From(0, j)});
    }
  }

  // Adds a * weights to c.
  void Accumulate(int64_t rows, const float* a, const Matrix<float>& c) const {
    Multiply(rows, a, {c.data, c.row_stride}, c);
  }

 private:
  GateWeights(int64_t k, int64_t n) : k_(k), n_(n) {}

  float* PanelAt(int64_t column) const {
    return reinterpret_cast<float*>(memory_.data()) + column * k_;
  }

  int64_t k_;
  int64_t n_;
  Buffer memory_;
};

// The constants of a layer. The last gate of a GRU depends on its reset gate, so the product with
// the state is split there.
struct RecurrentLayer {
  RecurrentSpec spec;
  int64_t depth = 0;  // The width of an input.
  int64_t width = 0;  // The width of a state.
  GateWeights input_weights;
  GateWeights state_weights;
  GateWeights last_gate_weights;
  // The sum of both biases, except where the reset gate scales the state's bias.
  std::vector<float> bias;
  std::vector<float> last_gate_bias;
  float for_nan = 0;  // As in CellValues.
};

absl::StatusOr<RecurrentLayer> PackRecurrentLayer(const RecurrentSpec& spec,
                                                  absl::Span<const TensorView> constants) {
  const int64_t width = constants[1].sizes[0];
  const int64_t columns = constants[1].sizes[1];
  const int64_t split = GateCountOf(spec.cell) == 3 ? 2 * width : columns;
  LARDER_ASSIGN_OR_RETURN(GateWeights input, GateWeights::Pack(constants[0], 0, columns));
  LARDER_ASSIGN_OR_RETURN(GateWeights state, GateWeights::Pack(constants[1], 0, split));
  LARDER_ASSIGN_OR_RETURN(GateWeights last_gate, GateWeights::Pack(constants[1], split, columns));
  RecurrentLayer layer = {
      spec, constants[0].sizes[0], width, std::move(input), std::move(state), std::move(last_gate)};
  const bool has_biases = constants[2].sizes[0] > 0;
  layer.for_nan = has_biases ? INFINITY : NAN;
  float zero = 0;
  const Matrix<float> biases = has_biases ? LastAxesOf(constants[2]) : Matrix<float>{&zero, 0, 0};
  for (int64_t j = 0; j < columns; ++j) {
    const bool is_scaled = spec.cell == RecurrentCell::kGru && j >= split;
    layer.bias.push_back(biases(0, j) + (is_scaled ? 0 : biases(1, j)));
    if (is_scaled) layer.last_gate_bias.push_back(biases(1, j));
  }
  return layer;
}

struct SequenceRow {
  int64_t row = 0;
  int64_t length = 0;
};

// Runs one block of rows, on one thread.
class RecurrentBlock {
 public:
  static size_t ScratchSize(const RecurrentLayer& layer) {
    return kMaxBlockRows * (layer.bias.size() + 2 * layer.width + layer.depth) * sizeof(float);
  }

  // There are 1 to kMaxBlockRows `rows`, the longest first.
  RecurrentBlock(const RecurrentLayer& layer, absl::Span<const SequenceRow> rows,
                 absl::Span<const TensorView> inputs, const TensorView& output, float* scratch)
      : layer_(layer),
        rows_(rows),
        x_(inputs[0]),
        initial_(inputs[1]),
        output_(output),
        gates_{scratch, std::ssize(layer.bias)},
        hidden_{gates_.From(kMaxBlockRows, 0).data, layer.width},
        second_(hidden_.From(kMaxBlockRows, 0)),
        packed_x_{second_.From(kMaxBlockRows, 0).data, layer.depth} {}

  void Run() const {
    const int states = StateCountOf(layer_.spec.cell);
    for (int64_t i = 0; i < std::ssize(rows_); ++i) {
      for (int state = 0; state < states; ++state) {
        CopyFloats(layer_.width, StateOf(i, state),
                   LastAxesOf(initial_, rows_[i].row).From(state, 0));
      }
    }
    for (int64_t step = 0; step < rows_.front().length;) {
      const int64_t end = MultiplyInputs(step);
      for (Matrix<float> gates = gates_; step < end; ++step) {
        const int64_t running = RunningAt(step);
        Advance(running, gates);
        gates = gates.From(running, 0);
        for (int64_t i = 0; layer_.spec.every_step && i < running; ++i)
          CopyFloats(layer_.width, OutputOf(i, PositionOf(i, step)), StateOf(i, 0));
      }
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

  // Fills the gates with the inputs' share, for as many steps from `step` on as fit. The running
  // rows of each step follow those of the step before. Returns the end of those steps.
  int64_t MultiplyInputs(int64_t step) const {
    int64_t count = 0;
    for (; step < rows_.front().length && count + RunningAt(step) <= kMaxBlockRows; ++step) {
      for (int64_t i = 0, running = RunningAt(step); i < running; ++i) {
        CopyFloats(layer_.depth, packed_x_.From(count++, 0),
                   LastAxesOf(x_, rows_[i].row).From(PositionOf(i, step), 0));
      }
    }
    layer_.input_weights.Multiply(count, packed_x_.data, {layer_.bias.data(), 0}, gates_);
    return step;
  }

  void Advance(int64_t running, const Matrix<float>& gates) const {
    const CellValues values = {running,      layer_.width, gates.data,
                               hidden_.data, second_.data, layer_.for_nan};
    layer_.state_weights.Accumulate(running, hidden_.data, gates);
    if (layer_.spec.cell == RecurrentCell::kGru) {
      layer_.last_gate_weights.Multiply(running, hidden_.data, {layer_.last_gate_bias.data(), 0},
                                        second_);
    } else if (layer_.spec.cell == RecurrentCell::kGruResetFirst) {
      ResetStates(values);
      layer_.last_gate_weights.Accumulate(running, second_.data, gates.From(0, 2 * layer_.width));
    }
    AdvanceStates(layer_.spec.cell, values);
  }

  // Writes the row's last states, or the zeros after its last step.
  void Finish(int64_t i) const {
    float zero = 0;
    const int64_t length = rows_[i].length;
    const bool every_step = layer_.spec.every_step;
    for (int64_t position = every_step ? length : 0; position < output_.sizes[1]; ++position) {
      CopyFloats(layer_.width, OutputOf(i, position),
                 every_step || length == 0 ? Matrix<float>{&zero, 0, 0} : StateOf(i, position));
    }
  }

  const RecurrentLayer& layer_;
  const absl::Span<const SequenceRow> rows_;
  const TensorView& x_;
  const TensorView& initial_;
  const TensorView& output_;
  // These lie in the scratch memory, and have kMaxBlockRows rows each. See CellValues.
  const Matrix<float> gates_;
  const Matrix<float> hidden_;
  const Matrix<float> second_;
  const Matrix<float> packed_x_;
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
                               (layer_.depth + layer_.width) * std::ssize(layer_.bias);
    const auto run_blocks = [&](int64_t begin, int64_t end) -> absl::Status {
      LARDER_ASSIGN_OR_RETURN(const Buffer scratch,
                              AllocateHostMemory(RecurrentBlock::ScratchSize(layer_)));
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
