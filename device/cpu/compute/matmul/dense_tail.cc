#include "device/cpu/compute/matmul/dense_tail.h"

#include <algorithm>
#include <cstddef>

#include "device/cpu/compute/elementwise/map.h"
#include "device/cpu/stream.h"

namespace larder {
namespace {

// Shorter runs of evenly spaced rows would cut the product into tiles that are too small.
constexpr int64_t kMinEvenRows = 5;

// The address of an element of an operand, whose leading axes count the rows.
std::byte* AddressIn(const TensorView& operand, int64_t row, int64_t column) {
  int64_t offset = column * operand.strides[operand.rank - 1];
  for (int axis = operand.rank - 2; axis > 0; --axis) {
    offset += row % operand.sizes[axis] * operand.strides[axis];
    row /= operand.sizes[axis];
  }
  offset += row * operand.strides[0];
  return static_cast<std::byte*>(operand.data) +
         offset * static_cast<int64_t>(SizeOf(operand.type));
}

}  // namespace

// Follows a map from its result back to its first input.
class DenseTail::ChainFinder {
 public:
  explicit ChainFinder(const MapSpec& spec) : spec_(spec) {}

  std::optional<std::vector<Link>> Find() && {
    std::optional<int> at = static_cast<int>(spec_.input_types.size() + spec_.steps.size()) - 1;
    while (at > 0 && chain_.size() < kMaxLinks) at = AddLink(*at);
    if (at != 0) return std::nullopt;
    std::ranges::reverse(chain_);
    return std::move(chain_);
  }

 private:
  using Op = EpilogueStep::Op;

  // The step that sets a register, if that step has the operation `op`.
  const MapStep* StepOf(int at, MapOp op) const {
    const int64_t index = at - std::ssize(spec_.input_types);
    return index >= 0 && spec_.steps[index].op == op ? &spec_.steps[index] : nullptr;
  }

  std::optional<Source> SourceOf(int at) const {
    if (at > 0 && at < std::ssize(spec_.input_types)) return Source{.operand = at - 1};
    const MapStep* constant = StepOf(at, MapOp::kConstant);
    if (constant == nullptr) return std::nullopt;
    return Source{.constant = static_cast<float>(constant->real)};
  }

  // Each of these adds the link that gives a register, and returns the register that the link
  // reads. Empty if no link gives the register.
  std::optional<int> AddLink(int at) {
    if (const MapStep* relu = StepOf(at, MapOp::kRelu)) {
      chain_.push_back({.op = Op::kRelu});
      return relu->operands[0];
    }
    if (const MapStep* sum = StepOf(at, MapOp::kAdd)) return AddCommutative(*sum, Op::kAdd);
    if (const MapStep* times = StepOf(at, MapOp::kMul))
      return AddCommutative(*times, Op::kMultiply);
    if (const MapStep* select = StepOf(at, MapOp::kSelect)) return AddScaleNegatives(*select);
    return std::nullopt;
  }

  std::optional<int> AddCommutative(const MapStep& step, Op op) {
    for (const int side : {0, 1}) {
      if (const std::optional<Source> source = SourceOf(step.operands[side])) {
        chain_.push_back({.op = op, .source = *source});
        return step.operands[1 - side];
      }
    }
    return std::nullopt;
  }

  std::optional<int> AddScaleNegatives(const MapStep& select) {
    const int y = select.operands[2];
    const MapStep* less = StepOf(select.operands[0], MapOp::kLess);
    const MapStep* scaled = StepOf(select.operands[1], MapOp::kMul);
    if (less == nullptr || scaled == nullptr || less->operands[0] != y) return std::nullopt;
    const std::optional<Source> threshold = SourceOf(less->operands[1]);
    if (!threshold.has_value() || AddCommutative(*scaled, Op::kScaleNegatives) != y) {
      return std::nullopt;
    }
    chain_.back().threshold = *threshold;
    return y;
  }

  const MapSpec& spec_;
  std::vector<Link> chain_;
};

DenseTail::DenseTail(const MapSpec& spec, ThreadPool& pool) {
  if (spec.input_types.empty()) {
    chain_.emplace();
    return;
  }
  // A step of another type might fail, and so must run even if the result does not depend on it.
  const bool only_floats = std::ranges::all_of(spec.steps, [](const MapStep& step) {
    return step.type == DType::kFloat32 || step.type == DType::kBool;
  });
  if (only_floats) chain_ = ChainFinder(spec).Find();
  map_ = MakeCpuKernel(spec, pool);
}

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the scalars are written before use.
DenseTail::Bound::Bound(const DenseTail& tail, absl::Span<const TensorView> operands,
                        bool may_be_epilogue)
    : tail_(tail), operands_(operands.begin(), operands.end()) {
  if (!operands_.empty()) MergeRowAxes();
  if (!tail.chain_.has_value()) return;
  const std::vector<Link>& chain = *tail.chain_;
  is_epilogue_ =
      chain.empty() ||
      (may_be_epilogue && (run_length_ == 0 || run_length_ >= kMinEvenRows) &&
       std::ranges::all_of(chain, [&](const Link& link) { return SuitsEpilogue(link); }));
  for (size_t i = 0; is_epilogue_ && i < chain.size(); ++i) {
    const std::optional<float> scalar = ScalarOf(chain[i].source);
    is_scalar_[i] = scalar.has_value();
    if (scalar.has_value()) scalars_[i].fill(*scalar);
  }
}

void DenseTail::Bound::MergeRowAxes() {
  const TensorView first = operands_.front();
  int rank = 0;
  const auto move_axis = [&](int from, int to, int64_t size) {
    for (TensorView& operand : operands_) {
      operand.sizes[to] = size;
      operand.strides[to] = operand.strides[from];
    }
  };
  for (int axis = 0; axis < first.rank - 1; ++axis) {
    const int64_t size = first.sizes[axis];
    if (size == 1) continue;
    const bool merges = rank > 0 && std::ranges::all_of(operands_, [&](const TensorView& operand) {
                          return operand.strides[rank - 1] == size * operand.strides[axis];
                        });
    if (merges) {
      move_axis(axis, rank - 1, operands_.front().sizes[rank - 1] * size);
    } else {
      move_axis(axis, rank++, size);
    }
  }
  if (rank > 1) run_length_ = operands_.front().sizes[rank - 1];
  move_axis(first.rank - 1, std::max(rank, 1), first.sizes[first.rank - 1]);
  for (TensorView& operand : operands_) {
    if (rank == 0) {
      operand.sizes[0] = 1;
      operand.strides[0] = 0;
    }
    operand.rank = std::max(rank, 1) + 1;
  }
}

std::optional<float> DenseTail::Bound::ScalarOf(const Source& source) const {
  if (!source.operand.has_value()) return source.constant;
  const TensorView& operand = operands_[*source.operand];
  for (int axis = 0; axis < operand.rank; ++axis) {
    if (operand.strides[axis] != 0) return std::nullopt;
  }
  return *static_cast<const float*>(operand.data);
}

bool DenseTail::Bound::SuitsEpilogue(const Link& link) const {
  if (ScalarOf(link.threshold) != 0) return false;
  if (ScalarOf(link.source).has_value()) return true;
  const TensorView& operand = operands_[*link.source.operand];
  return operand.strides[operand.rank - 1] == 1;
}

int64_t DenseTail::Bound::EvenRowsFrom(int64_t row, int64_t most) const {
  return run_length_ == 0 ? most : std::min(most, run_length_ - row % run_length_);
}

DenseTail::Bound::Steps DenseTail::Bound::StepsAt(int64_t row, int64_t column) const {
  Steps steps;
  for (const Link& link : *tail_.chain_) {
    Matrix<const float> matrix = {scalars_[steps.size()].data()};
    if (!is_scalar_[steps.size()]) {
      const TensorView& operand = operands_[*link.source.operand];
      matrix = {reinterpret_cast<const float*>(AddressIn(operand, row, column)),
                operand.strides[operand.rank - 2]};
    }
    steps.push_back({link.op, matrix});
  }
  return steps;
}

absl::Status DenseTail::Bound::Map(const OutputBlock& block, Matrix<float> products,
                                   Matrix<float> results) const {
  CpuStream stream;
  absl::InlinedVector<TensorView, 8> inputs;
  // Each launch covers some whole runs of evenly spaced rows, or a part of one run.
  for (int64_t done = 0; done < block.rows;) {
    const int64_t row = block.row + done;
    const int64_t rows = EvenRowsFrom(row, block.rows - done);
    int64_t runs = 1;
    if (rows == run_length_) {
      const int64_t outer = operands_.front().sizes[operands_.front().rank - 3];
      runs = std::min((block.rows - done) / rows, outer - row / rows % outer);
    }
    const auto view_of = [&](const Matrix<float>& matrix) {
      return TensorView{.data = &matrix(done, 0),
                        .rank = 3,
                        .sizes = {runs, rows, block.columns},
                        .strides = {rows * matrix.row_stride, matrix.row_stride, 1}};
    };
    inputs = {view_of(products)};
    for (const TensorView& operand : operands_) {
      const int last = operand.rank - 1;
      inputs.push_back({.data = AddressIn(operand, row, block.column),
                        .type = operand.type,
                        .rank = 3,
                        .sizes = {runs, rows, block.columns},
                        .strides = {runs > 1 ? operand.strides[last - 2] : 0,
                                    operand.strides[last - 1], operand.strides[last]}});
    }
    tail_.map_->Launch(stream, inputs, view_of(results));
    done += runs * rows;
  }
  return stream.Synchronize();
}

}  // namespace larder
