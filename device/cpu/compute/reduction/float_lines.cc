#include "device/cpu/compute/reduction/float_lines.h"

#include <algorithm>
#include <cstdint>

#include "device/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/compute/reduction/float_lines.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "device/cpu/compute/transpose_inl.h"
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

// For a line in which a NaN spoils every result anyway.
struct MaximumOfNumbers {
  static constexpr float kIdentity = -kInfinity;
  static HWY_INLINE Floats Combine(Floats a, Floats b) { return hn::Max(a, b); }
  static HWY_INLINE Floats OfLanes(Floats x) { return hn::MaxOfLanes(kFloats, x); }
};

// Combines `term(0)` to `term(count - 1)`. Subtotals keep the rounding error of a long sum small,
// and pairs halve the chain of operations that wait for each other.
template <typename Op, typename Term>
HWY_INLINE Floats Fold(int64_t count, const Term& term) {
  constexpr int64_t kTermsPerSubtotal = 128;
  Floats total = count % 2 == 0 ? Splat(Op::kIdentity) : term(0);
  for (int64_t i = count % 2; i < count;) {
    Floats subtotal = Splat(Op::kIdentity);
    for (const int64_t end = std::min(i + kTermsPerSubtotal, count); i < end; i += 2) {
      subtotal = Op::Combine(subtotal, Op::Combine(term(i), term(i + 1)));
    }
    total = Op::Combine(total, subtotal);
  }
  return total;
}

// The elements that one vector holds: `count` of them, from `position` along the line.
struct Piece {
  int64_t position;
  int64_t count;
};

// A kernel reads lines as a sequence of vectors, through AlongOneLine or AcrossLines. In
// AlongOneLine, a vector's lanes are consecutive elements of one line.
template <bool kContiguous>
class AlongOneLine {
 public:
  AlongOneLine(const Lines<float>& lines, int64_t line)
      : length_(lines.length),
        input_{&lines.input(line, 0), 0, kContiguous ? 1 : lines.input.stride},
        output_{&lines.output(line, 0), 0, kContiguous ? 1 : lines.output.stride} {}

  HWY_INLINE Floats Input(Piece piece) const { return Shared(input_, piece); }
  HWY_INLINE Floats Output(Piece piece) const { return Shared(output_, piece); }

  // Reads a line that is the same for all lines.
  template <typename T>
  static HWY_INLINE Floats Shared(const Strided<T>& from, Piece piece) {
    return LoadStrided(&from(0, piece.position), from.stride, piece.count);
  }

  HWY_INLINE void Store(Piece piece, Floats values) const {
    StoreStrided(values, &output_(0, piece.position), output_.stride, piece.count);
  }

  HWY_INLINE void StoreTotal(Floats total) const { *output_.data = hn::GetLane(total); }

  template <typename Visit>
  HWY_INLINE void ForEach(const Visit& visit) const {
    ForEachVector(length_, [&](int64_t i, int64_t count) HWY_ATTR { visit(Piece{i, count}); });
  }

  // Each lane of the result holds the total of its line.
  template <typename Op, typename Term>
  HWY_INLINE Floats Total(const Term& term) const {
    const int64_t whole = length_ / kLanes;
    Floats total =
        Fold<Op>(whole, [&](int64_t v) HWY_ATTR { return term(Piece{v * kLanes, kLanes}); });
    if (const int64_t rest = length_ % kLanes; rest > 0) {
      const Floats last = term(Piece{whole * kLanes, rest});
      total = hn::IfThenElse(hn::FirstN(kFloats, rest), Op::Combine(total, last), total);
    }
    return Op::OfLanes(total);
  }

 private:
  const int64_t length_;
  const Strided<const float> input_;
  const Strided<float> output_;
};

// In AcrossLines, each lane belongs to a different line. Neighbouring lines must be adjacent in the
// input.
class AcrossLines {
 public:
  AcrossLines(const Lines<float>& lines, int64_t first) : lines_(lines), first_(first) {}

  HWY_INLINE Floats Input(Piece piece) const {
    return LoadUpTo(&lines_.input(first_, piece.position), piece.count);
  }

  HWY_INLINE Floats Output(Piece piece) const {
    return LoadStrided(&lines_.output(first_, piece.position), lines_.output.line_stride,
                       piece.count);
  }

  static HWY_INLINE Floats Shared(const Strided<const float>& from, Piece piece) {
    return Splat(from(0, piece.position));
  }

  HWY_INLINE void Store(Piece piece, Floats values) const {
    StoreStrided(values, &lines_.output(first_, piece.position), lines_.output.line_stride,
                 piece.count);
  }

  HWY_INLINE void StoreTotal(Floats total) const { Store(At(0), total); }

  template <typename Visit>
  HWY_INLINE void ForEach(const Visit& visit) const {
    for (int64_t i = 0; i < lines_.length; ++i) visit(At(i));
  }

  template <typename Op, typename Term>
  HWY_INLINE Floats Total(const Term& term) const {
    return Fold<Op>(lines_.length, [&](int64_t i) HWY_ATTR { return term(At(i)); });
  }

 private:
  HWY_INLINE Piece At(int64_t position) const { return {position, lines_.count - first_}; }

  const Lines<float> lines_;
  const int64_t first_;
};

// `output_length` is 1 or the lines' length.
template <typename Kernel>
HWY_INLINE void ForEachLine(const Lines<float>& source, int64_t output_length,
                            const Kernel& kernel) {
  // Up to this length, transposing lines costs less than combining the lanes of each.
  constexpr int64_t kShortLine = 16;
  const Lines<float> lines = source;  // A copy, which no store can change.
  const Strided<const float>& from = lines.input;
  const Strided<float>& to = lines.output;
  if (from.line_stride == 1 && from.stride != 1) {
    for (int64_t i = 0; i < lines.count; i += kLanes) kernel(AcrossLines(lines, i));
  } else if (lines.length > 0 && lines.length <= kShortLine) {
    HWY_ALIGN float inputs[kShortLine * kLanes];
    HWY_ALIGN float outputs[kShortLine * kLanes];
    for (int64_t i = 0; i < lines.count; i += kLanes) {
      const int64_t count = std::min(lines.count - i, kLanes);
      PackTransposed(count, lines.length, {&from(i, 0), from.line_stride, from.stride},
                     {inputs, kLanes});
      kernel(AcrossLines({kLanes, lines.length, {inputs, 1, kLanes}, {outputs, 1, kLanes}}, 0));
      if (output_length == 1) {
        StoreStrided(hn::Load(kFloats, outputs), &to(i, 0), to.line_stride, count);
      } else {
        CopyTransposed(output_length, count, {outputs, kLanes},
                       {&to(i, 0), to.line_stride, to.stride});
      }
    }
  } else if (from.stride == 1 && (output_length == 1 || to.stride == 1)) {
    for (int64_t i = 0; i < lines.count; ++i) kernel(AlongOneLine<true>(lines, i));
  } else {
    for (int64_t i = 0; i < lines.count; ++i) kernel(AlongOneLine<false>(lines, i));
  }
}

template <typename Op, typename Line>
HWY_INLINE Floats TotalOfInputs(const Line& line) {
  return line.template Total<Op>([&](Piece piece) HWY_ATTR { return line.Input(piece); });
}

template <typename Op>
HWY_FLATTEN void Reduce(const Lines<float>& lines, int64_t divisor) {
  ForEachLine(lines, 1, [divisor](const auto& line) HWY_ATTR {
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
  ForEachLine(lines, lines.length, [log](const auto& line) HWY_ATTR {
    const Floats highest = TotalOfInputs<MaximumOfNumbers>(line);
    const Floats sum = line.template Total<Sum>([&](Piece piece) HWY_ATTR {
      const Floats power = ExpOfNonPositive(hn::Sub(line.Input(piece), highest));
      line.Store(piece, power);
      return power;
    });
    const Floats scale = log ? Log(sum) : hn::Div(Splat(1), sum);
    line.ForEach([&](Piece piece) HWY_ATTR {
      line.Store(piece, log ? hn::Sub(hn::Sub(line.Input(piece), highest), scale)
                            : hn::Mul(line.Output(piece), scale));
    });
  });
}

// What a line's deviations are multiplied by, given the sum of their squares.
HWY_INLINE Floats FactorOf(Floats squares, float length, float epsilon) {
  return hn::Div(Splat(1), hn::Sqrt(hn::MulAdd(squares, Splat(1 / length), Splat(epsilon))));
}

// Takes kLanes contiguous lines through each pass together. They then share the work of combining
// lanes, the divisions and the square root, which would take longer than the rest of a line.
HWY_NOINLINE HWY_FLATTEN void NormalizeGroup(const Normalization& how, int64_t length,
                                             const Strided<const float> from,
                                             const Strided<float> to) {
  HWY_ALIGN float means[kLanes] = {};
  HWY_ALIGN float factors[kLanes];
  const auto input = [&](int64_t line, int64_t i, int64_t count) HWY_ATTR {
    return LoadUpTo(from.data + line * from.line_stride + i, count);
  };
  const auto sum_each = [&](const auto& add_term) HWY_ATTR {
    Floats sums[kLanes];
    LARDER_UNROLL
    for (Floats& sum : sums) sum = Splat(0);
    ForEachVector(length, [&](int64_t i, int64_t count) HWY_ATTR {
      LARDER_UNROLL
      for (int64_t line = 0; line < kLanes; ++line) {
        const Floats deviation = hn::Sub(input(line, i, count), Splat(means[line]));
        sums[line] = add_term(
            count == kLanes ? deviation : hn::IfThenElseZero(hn::FirstN(kFloats, count), deviation),
            sums[line]);
      }
    });
    return MergeSums(sums);
  };
  if (how.centered) {
    const Floats sums = sum_each([](Floats x, Floats sum) HWY_ATTR { return hn::Add(x, sum); });
    hn::Store(hn::Div(sums, Splat(static_cast<float>(length))), kFloats, means);
  }
  const Floats squares =
      sum_each([](Floats x, Floats sum) HWY_ATTR { return hn::MulAdd(x, x, sum); });
  hn::Store(FactorOf(squares, static_cast<float>(length), how.epsilon), kFloats, factors);
  ForEachVector(length, [&](int64_t i, int64_t count) HWY_ATTR {
    const auto read = [&](const Strided<const float>& line, float absent) HWY_ATTR {
      return line.data == nullptr ? Splat(absent) : LoadStrided(&line(0, i), line.stride, count);
    };
    const Floats scale = read(how.scale, 1);
    const Floats shift = read(how.shift, -0.0F);
#pragma GCC unroll 4
    for (int64_t line = 0; line < kLanes; ++line) {
      const Floats y =
          hn::Mul(hn::Sub(input(line, i, count), Splat(means[line])), Splat(factors[line]));
      StoreUpTo(hn::MulAdd(y, scale, shift), to.data + line * to.line_stride + i, count);
    }
  });
}

HWY_FLATTEN void NormalizeFloats(const Normalization& normalization, const Lines<float>& all) {
  // A group of longer lines would not stay in the L1 cache.
  constexpr int64_t kLongestGroupedLine = 192;
  const Normalization how = normalization;  // A copy, which no store can change.
  Lines<float> lines = all;
  const bool in_groups = lines.length >= kLanes && lines.length <= kLongestGroupedLine &&
                         lines.input.stride == 1 && lines.output.stride == 1;
  for (; in_groups && lines.count >= kLanes; lines.count -= kLanes) {
    NormalizeGroup(how, lines.length, lines.input, lines.output);
    lines.input.data += kLanes * lines.input.line_stride;
    lines.output.data += kLanes * lines.output.line_stride;
  }
  const auto length = static_cast<float>(lines.length);
  ForEachLine(lines, lines.length, [&](const auto& line) HWY_ATTR {
    const Floats mean = how.centered ? hn::Div(TotalOfInputs<Sum>(line), Splat(length)) : Splat(0);
    const Floats squares = line.template Total<Sum>([&](Piece piece) HWY_ATTR {
      const Floats deviation = hn::Sub(line.Input(piece), mean);
      return hn::Mul(deviation, deviation);
    });
    const Floats factor = FactorOf(squares, length, how.epsilon);
    line.ForEach([&](Piece piece) HWY_ATTR {
      Floats y = hn::Mul(hn::Sub(line.Input(piece), mean), factor);
      if (how.scale.data != nullptr) y = hn::Mul(y, line.Shared(how.scale, piece));
      if (how.shift.data != nullptr) y = hn::Add(y, line.Shared(how.shift, piece));
      line.Store(piece, y);
    });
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

void NormalizeFloats(const Normalization& normalization, const Lines<float>& lines) {
  HWY_DYNAMIC_DISPATCH(NormalizeFloats)(normalization, lines);
}

}  // namespace larder
#endif
