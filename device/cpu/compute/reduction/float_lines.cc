#include "device/cpu/compute/reduction/float_lines.h"

#include <algorithm>
#include <cstdint>

#include "device/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/compute/reduction/float_lines.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "device/cpu/simd_inl.h"
#include "device/cpu/simd_math_inl.h"

HWY_BEFORE_NAMESPACE();
namespace larder::HWY_NAMESPACE {
namespace {

struct Sum {
  static constexpr float kIdentity = 0;
  static HWY_INLINE Floats Combine(Floats a, Floats b) { return hn::Add(a, b); }
  static HWY_INLINE Floats OfLanes(Floats x) { return hn::SumOfLanes(kFloats, x); }
};

HWY_INLINE Floats NanIfAny(Floats x, Floats otherwise) {
  return hn::AllFalse(kFloats, hn::IsNaN(x)) ? otherwise : hn::NaN(kFloats);
}

struct Maximum {
  static constexpr float kIdentity = -kInfinity;
  static HWY_INLINE Floats Combine(Floats a, Floats b) { return MaxOrNan(a, b); }
  static HWY_INLINE Floats OfLanes(Floats x) { return NanIfAny(x, hn::MaxOfLanes(kFloats, x)); }
};

struct Minimum {
  static constexpr float kIdentity = kInfinity;
  static HWY_INLINE Floats Combine(Floats a, Floats b) { return MinOrNan(a, b); }
  static HWY_INLINE Floats OfLanes(Floats x) { return NanIfAny(x, hn::MinOfLanes(kFloats, x)); }
};

// Combines `term(0)` to `term(count - 1)`. Subtotals keep the rounding error of a long sum small.
template <typename Op, typename Term>
HWY_INLINE Floats Fold(int64_t count, const Term& term) {
  constexpr int64_t kTermsPerSubtotal = 128;
  Floats total = Splat(Op::kIdentity);
  for (int64_t i = 0; i < count;) {
    const int64_t end = std::min(i + kTermsPerSubtotal, count);
    Floats subtotal = term(i++);
    for (; i < end; ++i) subtotal = Op::Combine(subtotal, term(i));
    total = Op::Combine(total, subtotal);
  }
  return total;
}

// A kernel reads lines as a sequence of vectors, through AlongOneLine or AcrossLines. In
// AlongOneLine, a vector's lanes are consecutive elements of one line.
class AlongOneLine {
 public:
  AlongOneLine(const Lines<float>& lines, int64_t line) : lines_(lines), line_(line) {}

  HWY_INLINE int64_t vector_count() const { return (lines_.length + kLanes - 1) / kLanes; }
  HWY_INLINE Floats Input(int64_t v) const { return Load(lines_.input, v); }
  HWY_INLINE Floats Output(int64_t v) const { return Load(lines_.output, v); }

  HWY_INLINE void Store(int64_t v, Floats values) const {
    StoreStrided(values, &lines_.output(line_, v * kLanes), lines_.output.stride, LeftFrom(v));
  }

  HWY_INLINE void StoreTotal(Floats total) const { lines_.output(line_, 0) = hn::GetLane(total); }

  // Each lane of the result holds the total of its line.
  template <typename Op, typename Term>
  HWY_INLINE Floats Total(const Term& term) const {
    const int64_t whole = lines_.length / kLanes;
    Floats total = Fold<Op>(whole, term);
    if (const int64_t rest = LeftFrom(whole); rest > 0) {
      total = hn::IfThenElse(hn::FirstN(kFloats, rest), Op::Combine(total, term(whole)), total);
    }
    return Op::OfLanes(total);
  }

 private:
  HWY_INLINE int64_t LeftFrom(int64_t v) const { return lines_.length - v * kLanes; }

  template <typename T>
  HWY_INLINE Floats Load(const Strided<T>& from, int64_t v) const {
    return LoadStrided(&from(line_, v * kLanes), from.stride, LeftFrom(v));
  }

  const Lines<float> lines_;
  const int64_t line_;
};

// In AcrossLines, each lane belongs to a different line. It is used when neighbouring lines are
// adjacent in the input.
class AcrossLines {
 public:
  AcrossLines(const Lines<float>& lines, int64_t first) : lines_(lines), first_(first) {}

  HWY_INLINE int64_t vector_count() const { return lines_.length; }
  HWY_INLINE Floats Input(int64_t v) const { return LoadUpTo(&lines_.input(first_, v), left()); }

  HWY_INLINE Floats Output(int64_t v) const {
    return LoadStrided(&lines_.output(first_, v), lines_.output.line_stride, left());
  }

  HWY_INLINE void Store(int64_t v, Floats values) const {
    StoreStrided(values, &lines_.output(first_, v), lines_.output.line_stride, left());
  }

  HWY_INLINE void StoreTotal(Floats total) const { Store(0, total); }

  template <typename Op, typename Term>
  HWY_INLINE Floats Total(const Term& term) const {
    return Fold<Op>(lines_.length, term);
  }

 private:
  HWY_INLINE int64_t left() const { return lines_.count - first_; }

  const Lines<float> lines_;
  const int64_t first_;
};

template <typename Kernel>
HWY_INLINE void ForEachLine(const Lines<float>& lines, const Kernel& kernel) {
  if (lines.input.line_stride == 1 && lines.input.stride != 1) {
    for (int64_t i = 0; i < lines.count; i += kLanes) kernel(AcrossLines(lines, i));
  } else {
    for (int64_t i = 0; i < lines.count; ++i) kernel(AlongOneLine(lines, i));
  }
}

template <typename Op, typename Line>
HWY_INLINE Floats TotalOfInputs(const Line& line) {
  return line.template Total<Op>([&](int64_t v) HWY_ATTR { return line.Input(v); });
}

template <typename Op>
HWY_FLATTEN void Reduce(const Lines<float>& lines, int64_t divisor) {
  ForEachLine(lines, [divisor](const auto& line) HWY_ATTR {
    const Floats total = TotalOfInputs<Op>(line);
    line.StoreTotal(divisor > 1 ? hn::Div(total, Splat(static_cast<float>(divisor))) : total);
  });
}

void ReduceFloats(ReduceOp op, const Lines<float>& lines) {
  if (op == ReduceOp::kMax) return Reduce<Maximum>(lines, 1);
  if (op == ReduceOp::kMin) return Reduce<Minimum>(lines, 1);
  Reduce<Sum>(lines, op == ReduceOp::kMean ? lines.length : 1);
}

HWY_FLATTEN void SoftmaxFloats(bool log, const Lines<float>& lines) {
  ForEachLine(lines, [log](const auto& line) HWY_ATTR {
    const Floats highest = TotalOfInputs<Maximum>(line);
    const Floats sum = line.template Total<Sum>([&](int64_t v) HWY_ATTR {
      const Floats power = Exp(hn::Sub(line.Input(v), highest));
      line.Store(v, power);
      return power;
    });
    const Floats scale = log ? Log(sum) : hn::Div(Splat(1), sum);
    for (int64_t v = 0; v < line.vector_count(); ++v) {
      line.Store(v, log ? hn::Sub(hn::Sub(line.Input(v), highest), scale)
                        : hn::Mul(line.Output(v), scale));
    }
  });
}

HWY_FLATTEN void NormalizeFloats(float epsilon, const Lines<float>& lines) {
  const Floats length = Splat(static_cast<float>(lines.length));
  ForEachLine(lines, [&](const auto& line) HWY_ATTR {
    const Floats mean = hn::Div(TotalOfInputs<Sum>(line), length);
    const Floats squares = line.template Total<Sum>([&](int64_t v) HWY_ATTR {
      const Floats deviation = hn::Sub(line.Input(v), mean);
      return hn::Mul(deviation, deviation);
    });
    const Floats scale =
        hn::Div(Splat(1), hn::Sqrt(hn::Add(hn::Div(squares, length), Splat(epsilon))));
    for (int64_t v = 0; v < line.vector_count(); ++v) {
      line.Store(v, hn::Mul(hn::Sub(line.Input(v), mean), scale));
    }
  });
}

}  // namespace
}  // namespace larder::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace larder {

HWY_EXPORT(ReduceFloats);
HWY_EXPORT(SoftmaxFloats);
HWY_EXPORT(NormalizeFloats);

void ReduceFloats(ReduceOp op, const Lines<float>& lines) {
  HWY_DYNAMIC_DISPATCH(ReduceFloats)(op, lines);
}

void SoftmaxFloats(bool log, const Lines<float>& lines) {
  HWY_DYNAMIC_DISPATCH(SoftmaxFloats)(log, lines);
}

void NormalizeFloats(float epsilon, const Lines<float>& lines) {
  HWY_DYNAMIC_DISPATCH(NormalizeFloats)(epsilon, lines);
}

}  // namespace larder
#endif
