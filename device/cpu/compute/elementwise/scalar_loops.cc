#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "base/numbers/indices.h"
#include "device/cpu/compute/arithmetic.h"
#include "device/cpu/compute/elementwise/map_loops.h"

namespace larder {
namespace {

// These turn a lambda without captures into a loop.

template <typename T, typename Function>
MapLoop Unary(Function /*function*/) {
  return [](int64_t count, void* __restrict results, const void* __restrict first, const void*,
            const void*) {
    for (int64_t i = 0; i < count; ++i) {
      static_cast<T*>(results)[i] = static_cast<T>(Function()(static_cast<const T*>(first)[i]));
    }
    return absl::OkStatus();
  };
}

template <typename T, typename Result = T, typename Function>
MapLoop Binary(Function /*function*/) {
  return [](int64_t count, void* __restrict results, const void* __restrict first,
            const void* __restrict second, const void*) {
    for (int64_t i = 0; i < count; ++i) {
      static_cast<Result*>(results)[i] = static_cast<Result>(
          Function()(static_cast<const T*>(first)[i], static_cast<const T*>(second)[i]));
    }
    return absl::OkStatus();
  };
}

template <typename T, typename Function>
MapLoop Division(Function /*function*/) {
  return [](int64_t count, void* results, const void* first, const void* second, const void*) {
    for (int64_t i = 0; i < count; ++i) {
      const T divisor = static_cast<const T*>(second)[i];
      if (divisor == 0) return absl::InvalidArgumentError("integer division by zero");
      static_cast<T*>(results)[i] = Function()(static_cast<const T*>(first)[i], divisor);
    }
    return absl::OkStatus();
  };
}

// Selects by masking bits instead of branching, because the conditions are usually unpredictable.
template <typename Bits>
absl::Status Select(int64_t count, void* __restrict results, const void* __restrict conditions,
                    const void* __restrict if_true, const void* __restrict if_false) {
  for (int64_t i = 0; i < count; ++i) {
    Bits yes;
    Bits no;
    std::memcpy(&yes, static_cast<const Bits*>(if_true) + i, sizeof(Bits));
    std::memcpy(&no, static_cast<const Bits*>(if_false) + i, sizeof(Bits));
    const Bits mask = -static_cast<Bits>(static_cast<const BoolByte*>(conditions)[i] != 0);
    const Bits chosen = no ^ ((yes ^ no) & mask);
    std::memcpy(static_cast<Bits*>(results) + i, &chosen, sizeof(Bits));
  }
  return absl::OkStatus();
}

absl::Status WrapIndices(int64_t count, void* results, const void* indices, const void* sizes,
                         const void* /*third*/) {
  for (int64_t i = 0; i < count; ++i) {
    int64_t index = static_cast<const int64_t*>(indices)[i];
    const int64_t size = static_cast<const int64_t*>(sizes)[i];
    if (!WrapIndex(index, size)) return IndexOutOfRange(index, size);
    static_cast<int64_t*>(results)[i] = index;
  }
  return absl::OkStatus();
}

// The processor traps when the lowest integer is divided by -1.
template <typename T>
T Remainder(T a, T b) {
  return b == -1 ? 0 : a % b;
}

template <typename T>
T IntegerPower(T base, T exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  T result = 1;
  for (auto bits = static_cast<Wrapping<T>>(exponent); bits != 0; bits >>= 1) {
    if ((bits & 1) != 0) result = Multiply(result, base);
    base = Multiply(base, base);
  }
  return result;
}

template <typename T>
MapLoop FindOrderLoop(MapOp op) {
  // clang-format off
  switch (op) {
    case MapOp::kMin: return Binary<T>([](T a, T b) { return Smaller(a, b); });
    case MapOp::kMax: return Binary<T>([](T a, T b) { return Larger(a, b); });
    case MapOp::kEqual: return Binary<T, BoolByte>([](T a, T b) { return a == b; });
    case MapOp::kLess: return Binary<T, BoolByte>([](T a, T b) { return a < b; });
    case MapOp::kLessOrEqual: return Binary<T, BoolByte>([](T a, T b) { return a <= b; });
    default: return nullptr;
  }
  // clang-format on
}

template <typename T>
MapLoop FindLogicLoop(MapOp op) {
  constexpr T kAllTrue = std::is_same_v<T, BoolByte> ? T{1} : static_cast<T>(-1);
  // clang-format off
  switch (op) {
    case MapOp::kNot: return Unary<T>([](T x) { return x ^ kAllTrue; });
    case MapOp::kAnd: return Binary<T>([](T a, T b) { return a & b; });
    case MapOp::kOr: return Binary<T>([](T a, T b) { return a | b; });
    case MapOp::kXor: return Binary<T>([](T a, T b) { return a ^ b; });
    default: return FindOrderLoop<T>(op);
  }
  // clang-format on
}

template <typename T>
MapLoop FindIntegerLoop(MapOp op) {
  // clang-format off
  switch (op) {
    case MapOp::kNeg: return Unary<T>([](T x) { return Subtract<T>(0, x); });
    case MapOp::kAbs: return Unary<T>([](T x) { return x < 0 ? Subtract<T>(0, x) : x; });
    case MapOp::kPow: return Binary<T>([](T a, T b) { return IntegerPower(a, b); });
    case MapOp::kWrapIndex: return WrapIndices;
    case MapOp::kRemainder: return Division<T>([](T a, T b) { return Remainder(a, b); });
    case MapOp::kDiv:
      return Division<T>([](T a, T b) { return b == -1 ? Subtract<T>(0, a) : a / b; });
    case MapOp::kMod:
      return Division<T>([](T a, T b) {
        const T rest = Remainder(a, b);
        return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
      });
    default: return FindLogicLoop<T>(op);
  }
  // clang-format on
}

template <typename T>
MapLoop FindRealLoop(MapOp op) {
  // clang-format off
  switch (op) {
    case MapOp::kNeg: return Unary<T>([](T x) { return -x; });
    case MapOp::kAbs: return Unary<T>([](T x) { return std::abs(x); });
    case MapOp::kFloor: return Unary<T>([](T x) { return std::floor(x); });
    case MapOp::kCeil: return Unary<T>([](T x) { return std::ceil(x); });
    case MapOp::kRound: return Unary<T>([](T x) { return std::nearbyint(x); });
    case MapOp::kSqrt: return Unary<T>([](T x) { return std::sqrt(x); });
    case MapOp::kExp: return Unary<T>([](T x) { return std::exp(x); });
    case MapOp::kLog: return Unary<T>([](T x) { return std::log(x); });
    case MapOp::kSin: return Unary<T>([](T x) { return std::sin(x); });
    case MapOp::kCos: return Unary<T>([](T x) { return std::cos(x); });
    case MapOp::kTanh: return Unary<T>([](T x) { return std::tanh(x); });
    case MapOp::kErf: return Unary<T>([](T x) { return std::erf(x); });
    case MapOp::kSigmoid: return Unary<T>([](T x) { return 1 / (1 + std::exp(-x)); });
    case MapOp::kSoftplus:
      return Unary<T>([](T x) { return Larger<T>(0, x) + std::log1p(std::exp(-std::abs(x))); });
    case MapOp::kDiv: return Binary<T>([](T a, T b) { return a / b; });
    case MapOp::kRemainder: return Binary<T>([](T a, T b) { return std::fmod(a, b); });
    case MapOp::kPow: return Binary<T>([](T a, T b) { return std::pow(a, b); });
    default: return FindOrderLoop<T>(op);
  }
  // clang-format on
}

template <typename T>
MapLoop FindNumberLoop(MapOp op) {
  // clang-format off
  switch (op) {
    case MapOp::kSign: return Unary<T>([](T x) { return IsNan(x) ? x : T(x > 0) - T(x < 0); });
    case MapOp::kRelu: return Unary<T>([](T x) { return x < 0 ? 0 : x; });
    case MapOp::kAdd: return Binary<T>([](T a, T b) { return Add(a, b); });
    case MapOp::kSub: return Binary<T>([](T a, T b) { return Subtract(a, b); });
    case MapOp::kMul: return Binary<T>([](T a, T b) { return Multiply(a, b); });
    default: break;
  }
  // clang-format on
  if constexpr (std::is_integral_v<T>) {
    return FindIntegerLoop<T>(op);
  } else {
    return FindRealLoop<T>(op);
  }
}

}  // namespace

MapLoop FindScalarLoop(MapOp op, DType type) {
  if (op == MapOp::kSelect) {
    return VisitBits(SizeOf(type), []<typename Bits>(Bits) -> MapLoop { return Select<Bits>; });
  }
  return VisitComputeType(type, [op]<typename T>(T) {
    if constexpr (std::is_same_v<T, BoolByte>) {
      return FindLogicLoop<T>(op);
    } else {
      return FindNumberLoop<T>(op);
    }
  });
}

}  // namespace larder
