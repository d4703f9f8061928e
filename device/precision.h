// Precision says how finely a dense layer multiplies. Its inputs and results are float32 in every
// precision. The functions are stateless and thread-safe.

#ifndef LARDER_DEVICE_PRECISION_H_
#define LARDER_DEVICE_PRECISION_H_

#include <cstdint>
#include <optional>
#include <string_view>

namespace larder {

// From the finest to the coarsest. The values are stored in programs.
enum class Precision : uint8_t {
  kFloat32,
  // The inputs and the weights are rounded to bfloat16, and their products are added in float32.
  kBfloat16,
  // Each row of the input is spread over 256 codes, and each column of the weights over at least
  // 129. The products are added exactly. A row or column that is not finite gives NaN throughout.
  kInt8,
};

// Returns "float32", "bf16" or "int8".
constexpr std::string_view NameOf(Precision precision) {
  if (precision == Precision::kFloat32) return "float32";
  return precision == Precision::kBfloat16 ? "bf16" : "int8";
}

// Takes those names, and "bfloat16".
constexpr std::optional<Precision> PrecisionNamed(std::string_view name) {
  for (const Precision each : {Precision::kFloat32, Precision::kBfloat16, Precision::kInt8}) {
    if (name == NameOf(each)) return each;
  }
  return name == "bfloat16" ? std::optional(Precision::kBfloat16) : std::nullopt;
}

}  // namespace larder

#endif  // LARDER_DEVICE_PRECISION_H_
