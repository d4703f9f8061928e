#include "flow/io/formats/arrow/types.h"

#include <algorithm>
#include <iterator>

namespace larder {
namespace {

struct FormatOfType {
  std::string_view format;
  DType type;
};

// A type is written in the first of its formats.
constexpr FormatOfType kFormats[] = {
    {"b", DType::kBool},   {"c", DType::kInt8},    {"C", DType::kUint8},   {"s", DType::kInt16},
    {"S", DType::kUint16}, {"i", DType::kInt32},   {"I", DType::kUint32},  {"l", DType::kInt64},
    {"L", DType::kUint64}, {"e", DType::kFloat16}, {"f", DType::kFloat32}, {"g", DType::kFloat64},
    {"U", DType::kString}, {"u", DType::kString},  {"vu", DType::kString}, {"Z", DType::kString},
    {"z", DType::kString}, {"vz", DType::kString},
};

}  // namespace

std::optional<DType> TypeOfArrowFormat(std::string_view format) {
  const auto* const found = std::ranges::find(kFormats, format, &FormatOfType::format);
  return found == std::end(kFormats) ? std::nullopt : std::optional(found->type);
}

std::string_view ArrowFormatOf(DType type) {
  const auto* const found = std::ranges::find(kFormats, type, &FormatOfType::type);
  return found == std::end(kFormats) ? "" : found->format;
}

std::string_view NounOfArrowFormat(std::string_view format) {
  if (format.starts_with("d:")) return "decimals";
  if (format.starts_with('t')) return "dates or times";
  if (format == kArrowStructFormat) return "structs";
  return format == "+m" ? "maps" : "values of a type that Larder does not read";
}

}  // namespace larder
