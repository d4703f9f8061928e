#include "device/cpu/compute/vector_copy.h"

#include <cstdint>
#include <cstring>

#include "device/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/compute/vector_copy.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "device/cpu/compute/transpose_inl.h"
#include "device/cpu/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace larder::HWY_NAMESPACE {
namespace {

// Stores `vector_at(offset)` all along a row. The last vector may overlap the one before it.
template <typename Tag, typename VectorAt>
HWY_INLINE void WriteRow(Tag tag, std::byte* to, int64_t size, const VectorAt& vector_at) {
  using Element = hn::TFromD<Tag>;
  constexpr int64_t kSize = hn::MaxLanes(Tag()) * sizeof(Element);
  for (int64_t i = 0; i < size - kSize; i += kSize) {
    hn::StoreU(vector_at(i), tag, reinterpret_cast<Element*>(to + i));
  }
  hn::StoreU(vector_at(size - kSize), tag, reinterpret_cast<Element*>(to + size - kSize));
}

HWY_FLATTEN void CopyVectorRows(const PlaneCopy& plane) {
  const PlaneCopy copy = plane;  // A copy, which no store can change.
  const hn::ScalableTag<uint8_t> bytes;
  for (int64_t row = 0; row < copy.rows; ++row) {
    const auto* from = reinterpret_cast<const uint8_t*>(copy.from + row * copy.from_stride);
    WriteRow(bytes, copy.to + row * copy.to_stride, copy.row_size,
             [=](int64_t i) HWY_ATTR { return hn::LoadU(bytes, from + i); });
  }
}

template <typename Bits>
HWY_FLATTEN void Fill(const PlaneCopy copy) {
  const hn::ScalableTag<Bits> tag;
  for (int64_t row = 0; row < copy.rows; ++row) {
    Bits value;
    std::memcpy(&value, copy.from + row * copy.from_stride, sizeof(value));
    WriteRow(tag, copy.to + row * copy.to_stride, copy.row_size,
             [=](int64_t) HWY_ATTR { return hn::Set(tag, value); });
  }
}

void FillVectorRows(const PlaneCopy& copy, int64_t element_size) {
  if (element_size == 4) return Fill<uint32_t>(copy);
  if (element_size == 8) return Fill<uint64_t>(copy);
  if (element_size == 2) return Fill<uint16_t>(copy);
  Fill<uint8_t>(copy);
}

void TransposeVectorRows(const PlaneCopy& copy) {
  constexpr int64_t kSize = sizeof(float);
  CopyTransposed(copy.row_size / kSize, copy.rows,
                 {reinterpret_cast<const float*>(copy.from), copy.from_stride / kSize},
                 {reinterpret_cast<float*>(copy.to), copy.to_stride / kSize});
}

}  // namespace
}  // namespace larder::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace larder {

HWY_EXPORT(CopyVectorRows);
HWY_EXPORT(FillVectorRows);
HWY_EXPORT(TransposeVectorRows);

void CopyVectorRows(const PlaneCopy& copy) { HWY_DYNAMIC_DISPATCH(CopyVectorRows)(copy); }

void FillVectorRows(const PlaneCopy& copy, int64_t element_size) {
  HWY_DYNAMIC_DISPATCH(FillVectorRows)(copy, element_size);
}

void TransposeVectorRows(const PlaneCopy& copy) { HWY_DYNAMIC_DISPATCH(TransposeVectorRows)(copy); }

}  // namespace larder
#endif
