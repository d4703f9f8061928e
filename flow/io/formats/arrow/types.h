// Translates between Larder's element types and the format strings of Arrow's C data interface. The
// functions are thread-safe.

#ifndef LARDER_FLOW_IO_FORMATS_ARROW_TYPES_H_
#define LARDER_FLOW_IO_FORMATS_ARROW_TYPES_H_

#include <optional>
#include <string_view>

#include "device/dtype.h"

namespace larder {

inline constexpr std::string_view kArrowNullFormat = "n";
inline constexpr std::string_view kArrowListFormat = "+l";
inline constexpr std::string_view kArrowLargeListFormat = "+L";
inline constexpr std::string_view kArrowFixedListPrefix = "+w:";
inline constexpr std::string_view kArrowStructFormat = "+s";

// Empty unless the format stands for numbers, booleans, text or bytes of varying length.
std::optional<DType> TypeOfArrowFormat(std::string_view format);

// Strings get 64-bit offsets. `type` is not kBfloat16, which Arrow lacks.
std::string_view ArrowFormatOf(DType type);

// What an error message calls the values of a format that TypeOfArrowFormat does not know.
std::string_view NounOfArrowFormat(std::string_view format);

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_ARROW_TYPES_H_
