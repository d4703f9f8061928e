#include "device/dtype.h"

#include <array>
#include <string>

namespace larder {
namespace {

struct Traits {
  std::string_view name;
  size_t size = 0;
};

// Indexed by DType. The gaps are ONNX's undefined and complex types.
constexpr std::array<Traits, 17> kTraits = {{
    {},
    {"float32", 4},
    {"uint8", 1},
    {"int8", 1},
    {"uint16", 2},
    {"int16", 2},
    {"int32", 4},
    {"int64", 8},
    {"string", sizeof(std::string)},
    {"bool", 1},
    {"float16", 2},
    {"float64", 8},
    {"uint32", 4},
    {"uint64", 8},
    {},
    {},
    {"bfloat16", 2},
}};

}  // namespace

std::optional<DType> DTypeFromNumber(int64_t number) {
  if (number < 0 || number >= std::ssize(kTraits) || kTraits[number].size == 0) return std::nullopt;
  return static_cast<DType>(number);
}

size_t SizeOf(DType type) { return kTraits[static_cast<size_t>(type)].size; }

std::string_view NameOf(DType type) { return kTraits[static_cast<size_t>(type)].name; }

bool IsFloatingPoint(DType type) {
  return type == DType::kFloat32 || type == DType::kFloat64 || type == DType::kFloat16 ||
         type == DType::kBfloat16;
}

bool IsComputeType(DType type) {
  return type == DType::kFloat32 || type == DType::kFloat64 || type == DType::kInt32 ||
         type == DType::kInt64 || type == DType::kBool;
}

}  // namespace larder
