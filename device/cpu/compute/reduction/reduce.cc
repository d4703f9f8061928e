#include "device/cpu/compute/reduction/reduce.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/numbers/rounding.h"
#include "device/cpu/compute/arithmetic.h"
#include "device/cpu/compute/kernel.h"
#include "device/cpu/compute/reduction/float_lines.h"
#include "device/cpu/parallel.h"

namespace larder {
namespace {

// What starting and finishing a line costs, in the units of ForRanges.
constexpr int64_t kLineCost = 16;

// An operand of shape [outer, n, inner].
struct Operand3d {
  void* data;
  std::array<int64_t, 3> strides;
};

Operand3d As3d(const TensorView& view) {
  return {view.data, {view.strides[0], view.strides[1], view.strides[2]}};
}

// Calls `work` with groups of the lines along n. The lines of a group are neighbours along `inner`,
// or along `outer` if `inner` has size 1.
template <typename In, typename Out, typename Work>
void ForLines(ThreadPool& pool, std::array<int64_t, 3> sizes, Operand3d input, Operand3d output,
              int64_t element_cost, const Work& work) {
  constexpr int64_t kGroupSize = 16;
  if (sizes[2] == 1) {
    std::swap(sizes[0], sizes[2]);
    std::swap(input.strides[0], input.strides[2]);
    std::swap(output.strides[0], output.strides[2]);
  }
  const int64_t inner = sizes[2];
  const int64_t groups = CeilDiv(inner, kGroupSize);
  const int64_t cost = std::min(inner, kGroupSize) * (sizes[1] * element_cost + kLineCost);
  ForRanges(pool, sizes[0] * groups, cost, [&](int64_t begin, int64_t end) {
    for (int64_t outer = begin / groups; outer * groups < end; ++outer) {
      const int64_t first = std::max<int64_t>(begin - outer * groups, 0) * kGroupSize;
      const int64_t last = std::min((end - outer * groups) * kGroupSize, inner);
      const auto lines_of = [&]<typename T>(const Operand3d& operand, T* data) {
        return Strided<T>{data + outer * operand.strides[0] + first * operand.strides[2],
                          operand.strides[2], operand.strides[1]};
      };
      work(Lines<In, Out>{last - first, sizes[1],
                          lines_of(input, static_cast<const In*>(input.data)),
                          lines_of(output, static_cast<Out*>(output.data))});
    }
  });
}

template <typename T>
T ReduceLine(ReduceOp op, const Lines<T>& lines, int64_t line) {
  using Limits = std::numeric_limits<T>;
  constexpr bool kIsBool = std::is_same_v<T, BoolByte>;
  const auto fold = [&](auto total, const auto& combine) {
    for (int64_t j = 0; j < lines.length; ++j) total = combine(total, lines.input(line, j));
    return total;
  };
  if (op == ReduceOp::kProduct) return fold(T{1}, [](T a, T b) { return Multiply(a, b); });
  if (op == ReduceOp::kMax || (kIsBool && op == ReduceOp::kSum)) {
    const T lowest = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
    return fold(lowest, [](T a, T b) { return Larger(a, b); });
  }
  if (op == ReduceOp::kMin) {
    const T highest = Limits::has_infinity ? Limits::infinity() : Limits::max();
    return fold(kIsBool ? T{1} : highest, [](T a, T b) { return Smaller(a, b); });
  }
  using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
  const Wide sum = fold(Wide{0}, [](Wide a, Wide b) { return Add(a, b); });
  const bool divides = op == ReduceOp::kMean && lines.length > 0;
  return static_cast<T>(divides ? sum / static_cast<Wide>(lines.length) : sum);
}

template <typename T>
int64_t SearchLine(ReduceOp op, const Lines<T, int64_t>& lines, int64_t line) {
  const bool largest = op == ReduceOp::kFirstArgMax || op == ReduceOp::kLastArgMax;
  const bool last = op == ReduceOp::kLastArgMax || op == ReduceOp::kLastArgMin;
  const auto beats = [largest](T a, T b) {
    return (largest ? a > b : a < b) || (IsNan(a) && !IsNan(b));
  };
  int64_t position = 0;
  T best = lines.input(line, 0);
  for (int64_t j = 1; j < lines.length; ++j) {
    const T value = lines.input(line, j);
    if (last ? !beats(best, value) : beats(value, best)) {
      position = j;
      best = value;
    }
  }
  return position;
}

class ReduceKernel final : public CpuKernel {
 public:
  ReduceKernel(const ReduceSpec& spec, ThreadPool& pool) : CpuKernel(pool), spec_(spec) {}

 private:
  absl::Status Run(absl::Span<const TensorView> inputs, const TensorView& output) const override {
    const TensorView& x = inputs[0];
    if (spec_.op >= ReduceOp::kFirstArgMax && x.sizes[1] == 0) {
      return absl::InvalidArgumentError(absl::StrCat(NameOf(spec_.op), " of no elements"));
    }
    VisitComputeType(spec_.type, [&]<typename T>(T) { Reduce<T>(x, output); });
    return absl::OkStatus();
  }

  template <typename T>
  void Reduce(const TensorView& x, const TensorView& output) const {
    constexpr int64_t kScalarCost = 8;
    const std::array<int64_t, 3> sizes = {x.sizes[0], x.sizes[1], x.sizes[2]};
    const Operand3d to = {output.data, {output.strides[0], 0, output.strides[1]}};
    const ReduceOp op = spec_.op;
    if (op >= ReduceOp::kFirstArgMax) {
      ForLines<T, int64_t>(pool(), sizes, As3d(x), to, kScalarCost, [op](const auto& lines) {
        for (int64_t i = 0; i < lines.count; ++i) lines.output(i, 0) = SearchLine(op, lines, i);
      });
    } else if (std::is_same_v<T, float> && op != ReduceOp::kProduct) {
      ForLines<float, float>(pool(), sizes, As3d(x), to, 1,
                             [op](const auto& lines) { ReduceFloats(op, lines); });
    } else {
      ForLines<T, T>(pool(), sizes, As3d(x), to, kScalarCost, [op](const auto& lines) {
        for (int64_t i = 0; i < lines.count; ++i) lines.output(i, 0) = ReduceLine(op, lines, i);
      });
    }
  }

  const ReduceSpec spec_;
};

class SoftmaxKernel final : public CpuKernel {
 public:
  SoftmaxKernel(const SoftmaxSpec& spec, ThreadPool& pool) : CpuKernel(pool), spec_(spec) {}

 private:
  absl::Status Run(absl::Span<const TensorView> inputs, const TensorView& output) const override {
    constexpr int64_t kCost = 6;
    ForLines<float, float>(pool(), {output.sizes[0], output.sizes[1], output.sizes[2]},
                           As3d(inputs[0]), As3d(output), kCost,
                           [&](const auto& lines) { SoftmaxFloats(spec_.log, lines); });
    return absl::OkStatus();
  }

  const SoftmaxSpec spec_;
};

class NormalizeKernel final : public CpuKernel {
 public:
  NormalizeKernel(const NormalizeSpec& spec, ThreadPool& pool) : CpuKernel(pool), spec_(spec) {}

 private:
  absl::Status Run(absl::Span<const TensorView> inputs, const TensorView& output) const override {
    constexpr int64_t kCost = 3;
    const auto as_3d = [](const TensorView& view) {
      return Operand3d{view.data, {view.strides[0], view.strides[1], 0}};
    };
    const auto as_line = [](const TensorView& view) {
      return Strided<const float>{static_cast<const float*>(view.data), 0, view.strides[0]};
    };
    Normalization normalization = {spec_.epsilon, spec_.centered};
    if (spec_.has_scale) normalization.scale = as_line(inputs[1]);
    if (spec_.has_shift) normalization.shift = as_line(inputs.back());
    ForLines<float, float>(pool(), {output.sizes[0], output.sizes[1], 1}, as_3d(inputs[0]),
                           as_3d(output), kCost,
                           [&](const auto& lines) { NormalizeFloats(normalization, lines); });
    return absl::OkStatus();
  }

  const NormalizeSpec spec_;
};

}  // namespace

std::unique_ptr<Kernel> MakeCpuKernel(const ReduceSpec& spec, ThreadPool& pool) {
  return std::make_unique<ReduceKernel>(spec, pool);
}

std::unique_ptr<Kernel> MakeCpuKernel(const SoftmaxSpec& spec, ThreadPool& pool) {
  return std::make_unique<SoftmaxKernel>(spec, pool);
}

std::unique_ptr<Kernel> MakeCpuKernel(const NormalizeSpec& spec, ThreadPool& pool) {
  return std::make_unique<NormalizeKernel>(spec, pool);
}

}  // namespace larder
