#include "device/float_conversion.h"

#include <cstring>
#include <type_traits>

#include "absl/log/check.h"

namespace larder {
namespace {

template <typename Visit>
void VisitFloatType(DType type, const Visit& visit) {
  if (type == DType::kFloat64) return visit(double{});
  if (type == DType::kFloat16) return visit(_Float16{});
  if (type == DType::kBfloat16) return visit(Bfloat16{});
  visit(float{});
}

template <typename From, typename To>
void ConvertEach(const std::byte* from, std::byte* to, size_t count) {
  // Passing a double through float on its way to float16 would round it twice.
  using Exact = std::conditional_t<std::is_same_v<From, double>, double, float>;
  for (size_t i = 0; i < count; ++i) {
    From element;
    std::memcpy(&element, from + i * sizeof(From), sizeof(From));
    const auto converted = static_cast<To>(static_cast<Exact>(element));
    std::memcpy(to + i * sizeof(To), &converted, sizeof(To));
  }
}

}  // namespace

void ConvertFloats(DType from_type, const void* from, DType to_type, void* to, size_t count) {
  CHECK(IsFloatingPoint(from_type) && IsFloatingPoint(to_type));
  if (count == 0) return;
  if (from_type == to_type) {
    std::memcpy(to, from, count * SizeOf(from_type));
    return;
  }
  VisitFloatType(from_type, [&]<typename From>(From) {
    VisitFloatType(to_type, [&]<typename To>(To) {
      ConvertEach<From, To>(static_cast<const std::byte*>(from), static_cast<std::byte*>(to),
                            count);
    });
  });
}

}  // namespace larder
