#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "device/cpu/compute/elementwise/map_loops.h"
#include "device/float_conversion.h"

namespace larder {
namespace {

struct StoredBool {
  uint8_t byte;
};

// Converts exactly to a type that C++ can do arithmetic in.
float Widen(Bfloat16 x) { return static_cast<float>(x); }
float Widen(_Float16 x) { return static_cast<float>(x); }
uint8_t Widen(StoredBool x) { return x.byte != 0 ? 1 : 0; }
template <typename T>
T Widen(T x) {
  return x;
}

template <typename To, typename From>
To Convert(From x) {
  if constexpr (std::is_same_v<To, StoredBool>) {
    return {static_cast<uint8_t>(x != 0)};
  } else if constexpr (std::is_same_v<To, Bfloat16>) {
    return Bfloat16(static_cast<float>(x));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(x)) return 0;
    if (x <= static_cast<From>(Limits::min())) return Limits::min();
    return x >= static_cast<From>(Limits::max()) ? Limits::max() : static_cast<To>(x);
  } else {
    return static_cast<To>(x);
  }
}

template <typename To, typename From>
absl::Status Cast(int64_t count, void* __restrict results, const void* __restrict first,
                  const void* /*second*/, const void* /*third*/) {
  for (int64_t i = 0; i < count; ++i) {
    static_cast<To*>(results)[i] = Convert<To>(Widen(static_cast<const From*>(first)[i]));
  }
  return absl::OkStatus();
}

#ifdef __x86_64__
// The same loop, with an instruction for each conversion of float16 in place of a library call.
template <typename To, typename From>
[[gnu::target("f16c"), gnu::flatten]] absl::Status CastWithF16c(int64_t count, void* results,
                                                                const void* first,
                                                                const void* second,
                                                                const void* third) {
  return Cast<To, From>(count, results, first, second, third);
}
#endif

template <typename To, typename From>
MapLoop LoopFor() {
#ifdef __x86_64__
  if constexpr (std::is_same_v<To, _Float16> || std::is_same_v<From, _Float16>) {
    if (__builtin_cpu_supports("f16c")) return CastWithF16c<To, From>;
  }
#endif
  return Cast<To, From>;
}

template <typename Visit>
MapLoop VisitType(DType type, const Visit& visit) {
  // clang-format off
  switch (type) {
    case DType::kFloat32: return visit(float{});
    case DType::kFloat64: return visit(double{});
    case DType::kFloat16: return visit(_Float16{});
    case DType::kBfloat16: return visit(Bfloat16{});
    case DType::kInt8: return visit(int8_t{});
    case DType::kInt16: return visit(int16_t{});
    case DType::kInt32: return visit(int32_t{});
    case DType::kInt64: return visit(int64_t{});
    case DType::kUint8: return visit(uint8_t{});
    case DType::kUint16: return visit(uint16_t{});
    case DType::kUint32: return visit(uint32_t{});
    case DType::kUint64: return visit(uint64_t{});
    case DType::kBool: return visit(StoredBool{});
    case DType::kString: break;
  }
  // clang-format on
  return nullptr;
}

}  // namespace

MapLoop FindCastLoop(DType from, DType to) {
  return VisitType(from, [to]<typename From>(From) {
    return VisitType(to, []<typename To>(To) { return LoopFor<To, From>(); });
  });
}

}  // namespace larder
