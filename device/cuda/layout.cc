#include "device/cuda/layout.h"

#include <algorithm>
#include <array>
#include <bit>
#include <climits>
#include <cstdlib>
#include <utility>

#include "device/cuda/driver.h"

namespace larder::cuda {
namespace {

static_assert(kMaxAxes == kMaxRank);

// One matrix of a product, with its size.
struct MatMulOperand {
  MatMulOperand Transposed() const {
    return {operand, {strides.column_stride, strides.row_stride}, columns, rows};
  }

  const StridedOperand* operand;
  MatrixStrides strides;
  Int rows;
  Int columns;
};

std::optional<Gemm::Operand> AsColumnMajor(const MatMulOperand& matrix) {
  const Int leading_size = matrix.columns == 1 ? matrix.rows : matrix.strides.column_stride;
  const Int batch_stride = matrix.operand->strides[0];
  if ((matrix.rows > 1 && matrix.strides.row_stride != 1) || leading_size < matrix.rows ||
      leading_size > INT_MAX || batch_stride < 0) {
    return std::nullopt;
  }
  return Gemm::Operand{.data = reinterpret_cast<float*>(matrix.operand->address),
                       .leading_size = static_cast<int>(leading_size),
                       .batch_stride = batch_stride};
}

std::optional<Gemm::Operand> AsInput(const MatMulOperand& matrix) {
  if (const auto operand = AsColumnMajor(matrix)) return operand;
  auto operand = AsColumnMajor(matrix.Transposed());
  if (operand.has_value()) operand->transposed = true;
  return operand;
}

std::optional<Gemm> GemmOf(const MatMulOperand& a, const MatMulOperand& b, const MatMulOperand& c,
                           Int batches) {
  const auto left = AsInput(a);
  const auto right = AsInput(b);
  const auto output = AsColumnMajor(c);
  if (!left.has_value() || !right.has_value() || !output.has_value()) return std::nullopt;
  return Gemm{.m = static_cast<int>(c.rows),
              .n = static_cast<int>(c.columns),
              .k = static_cast<int>(a.columns),
              .batches = static_cast<int>(batches),
              .a = *left,
              .b = *right,
              .c = *output};
}

}  // namespace

StridedOperand OperandOf(const TensorView& view) {
  StridedOperand operand = {AddressOf(view.data)};
  std::ranges::copy(view.strides, operand.strides);
  return operand;
}

Walk PlanWalk(absl::Span<const int64_t> shape, absl::Span<StridedOperand> operands, bool in_quads) {
  std::array<int, kMaxAxes> order = {};
  int long_axes = 0;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 0) return {};
    if (shape[axis] == 1) continue;
    const auto reach = [&](int one) { return std::abs(operands[0].strides[one]); };
    int place = long_axes++;
    for (; place > 0 && reach(order[place - 1]) > reach(axis); --place) {
      order[place] = order[place - 1];
    }
    order[place] = axis;
  }

  Walk walk = {.sizes = {1}};
  // For each merged axis, the innermost original axis in it.
  std::array<int, kMaxAxes> sources = {};
  for (const int axis : absl::MakeSpan(order).first(long_axes)) {
    const int last = walk.rank - 1;
    if (last >= 0 && std::ranges::all_of(operands, [&](const StridedOperand& operand) {
          return operand.strides[axis] == operand.strides[sources[last]] * walk.sizes[last];
        })) {
      walk.sizes[last] *= shape[axis];
    } else {
      sources[walk.rank] = axis;
      walk.sizes[walk.rank++] = shape[axis];
    }
  }
  for (StridedOperand& operand : operands) {
    StridedOperand merged = {operand.address};
    for (int i = 0; i < walk.rank; ++i) merged.strides[i] = operand.strides[sources[i]];
    operand = merged;
  }

  walk.rank = std::max(walk.rank, 1);
  walk.width = in_quads && operands[0].strides[0] == 1 ? kQuadSize : 1;
  walk.steps = walk.steps_per_row = (walk.sizes[0] + walk.width - 1) / walk.width;
  for (int i = 1; i < walk.rank; ++i) walk.steps *= walk.sizes[i];
  return walk;
}

LineOperand LinesOf(const TensorView& view) {
  return {AddressOf(view.data), view.strides[0], view.strides[1], view.strides[2]};
}

LineArguments PlanLines(const TensorView& input, const TensorView& output, int64_t share) {
  constexpr uint64_t kWarpSize = 32;
  const int64_t inner = input.sizes[2];
  const bool reads_along = inner == 1 || std::abs(input.strides[1]) <= std::abs(input.strides[2]);
  // If a warp does not read along a line, neighbouring lines are adjacent in memory, and the warp
  // reads one element from each of several lines.
  const uint64_t lines_abreast =
      reads_along ? 1 : std::bit_ceil(std::min<uint64_t>(inner, kWarpSize));
  const auto team_size = static_cast<int>(
      std::bit_floor(std::clamp<uint64_t>(input.sizes[1] / share, 1, kBlockSize / lines_abreast)));
  return {.line_count = input.sizes[0] * inner,
          .inner = inner,
          .length = input.sizes[1],
          .output_length = output.sizes[1],
          .team_size = team_size,
          .team_step = reads_along ? 1 : kBlockSize / team_size,
          .input = LinesOf(input),
          .output = LinesOf(output)};
}

MatMulArguments PlanMatMul(const TensorView& a, const TensorView& b, const TensorView& output) {
  const int row = output.rank - 2;
  const int column = output.rank - 1;
  MatMulArguments product = {.m = a.sizes[row], .k = a.sizes[column], .n = b.sizes[column]};
  int i = 0;
  for (const TensorView* view : {&output, &a, &b}) {
    product.operands[i] = OperandOf(*view);
    product.matrices[i++] = {view->strides[row], view->strides[column]};
  }
  product.batches =
      PlanWalk(output.shape().first(row), absl::MakeSpan(product.operands), /*in_quads=*/false);
  return product;
}

std::optional<Gemm> AsGemm(const MatMulArguments& product) {
  const auto& [m, k, n, batches, operands, matrices] = product;
  if (k == 0 || batches.rank > 1 || std::max({m, k, n, batches.steps}) > INT_MAX) {
    return std::nullopt;
  }
  const MatMulOperand c = {&operands[0], matrices[0], m, n};
  const MatMulOperand a = {&operands[1], matrices[1], m, k};
  const MatMulOperand b = {&operands[2], matrices[2], k, n};
  // A row-major product is the column-major one of the transposes, in reverse order.
  if (const auto gemm = GemmOf(b.Transposed(), a.Transposed(), c.Transposed(), batches.steps)) {
    return gemm;
  }
  return GemmOf(a, b, c, batches.steps);
}

}  // namespace larder::cuda
