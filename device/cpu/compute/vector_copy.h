// Vectorised copies between the planes of two tensors, for strided_copy.h.

#ifndef LARDER_DEVICE_CPU_COMPUTE_VECTOR_COPY_H_
#define LARDER_DEVICE_CPU_COMPUTE_VECTOR_COPY_H_

#include <cstddef>
#include <cstdint>

namespace larder {

// The rows of these copies must have at least this many bytes, which fill the widest vector.
inline constexpr int64_t kShortestVectorRow = 64;

// The target's rows are contiguous. Sizes and strides count bytes.
struct PlaneCopy {
  int64_t rows = 0;
  int64_t row_size = 0;
  std::byte* to = nullptr;
  int64_t to_stride = 0;
  const std::byte* from = nullptr;
  int64_t from_stride = 0;
};

// The source's rows are contiguous too.
void CopyVectorRows(const PlaneCopy& copy);

// Each row of the source is one element of 1, 2, 4 or 8 bytes, which fills the target's row.
void FillVectorRows(const PlaneCopy& copy, int64_t element_size);

// The source's columns are contiguous, and `from_stride` apart. Elements have 4 bytes.
void TransposeVectorRows(const PlaneCopy& copy);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_VECTOR_COPY_H_
