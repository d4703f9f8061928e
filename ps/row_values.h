// Converts between a stored row, which is float32 or float16 and may be unaligned, and an array of
// floats.

#ifndef LARDER_PS_ROW_VALUES_H_
#define LARDER_PS_ROW_VALUES_H_

#include <cstddef>

#include "absl/types/span.h"
#include "device/dtype.h"
#include "device/float_conversion.h"

namespace larder::ps {

inline void LoadRow(DType type, const std::byte* row, absl::Span<float> values) {
  ConvertFloats(type, row, DType::kFloat32, values.data(), values.size());
}

// Rounds to the nearest float16, if that is the type.
inline void StoreRow(DType type, absl::Span<const float> values, std::byte* row) {
  ConvertFloats(DType::kFloat32, values.data(), type, row, values.size());
}

}  // namespace larder::ps

#endif  // LARDER_PS_ROW_VALUES_H_
