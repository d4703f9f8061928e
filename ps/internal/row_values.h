// A row's elements, which may be unaligned, as floats.

#ifndef LARDER_PS_INTERNAL_ROW_VALUES_H_
#define LARDER_PS_INTERNAL_ROW_VALUES_H_

#include <cstddef>
#include <cstring>

#include "absl/types/span.h"
#include "device/dtype.h"

namespace larder::ps {

inline void LoadRow(DType type, const std::byte* row, absl::Span<float> values) {
  if (type == DType::kFloat32) {
    if (!values.empty()) std::memcpy(values.data(), row, values.size() * sizeof(float));
    return;
  }
  for (size_t i = 0; i < values.size(); ++i) {
    _Float16 half = 0;
    std::memcpy(&half, row + i * sizeof(half), sizeof(half));
    values[i] = half;
  }
}

// Rounds to the nearest float16, if that is the type.
inline void StoreRow(DType type, absl::Span<const float> values, std::byte* row) {
  if (type == DType::kFloat32) {
    if (!values.empty()) std::memcpy(row, values.data(), values.size() * sizeof(float));
    return;
  }
  for (size_t i = 0; i < values.size(); ++i) {
    const auto half = static_cast<_Float16>(values[i]);
    std::memcpy(row + i * sizeof(half), &half, sizeof(half));
  }
}

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_ROW_VALUES_H_
