// Copying elements between any strides.

#ifndef LARDER_DEVICE_CPU_COMPUTE_STRIDED_COPY_H_
#define LARDER_DEVICE_CPU_COMPUTE_STRIDED_COPY_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "base/thread_pool.h"
#include "device/cpu/compute/loop_nest.h"
#include "device/tensor.h"

namespace larder {

// memcpy, without the cost of a call for the short runs that rows of features are.
inline void CopyRun(std::byte* to, const std::byte* from, int64_t size) {
  // Covers the run with pieces of which the last may overlap the one before.
  const auto copy_in_pieces = [&]<int64_t kPiece>() {
    for (int64_t i = 0; i < size - kPiece; i += kPiece) std::memcpy(to + i, from + i, kPiece);
    std::memcpy(to + size - kPiece, from + size - kPiece, kPiece);
  };
  if (size >= 32 && size < 256) {
    copy_in_pieces.operator()<32>();
  } else if (size >= 16 && size < 32) {
    copy_in_pieces.operator()<16>();
  } else if (size >= 4 && size < 16) {
    copy_in_pieces.operator()<4>();
  } else {
    std::memcpy(to, from, size);
  }
}

// Elements have 1, 2, 4 or 8 bytes.
void CopyBlock(const Block& block, size_t element_size, std::byte* to, const PerAxis& to_strides,
               const std::byte* from, const PerAxis& from_strides);

// The views have one shape, which is not empty, and one type.
void CopyView(ThreadPool& pool, const TensorView& to, const TensorView& from);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_STRIDED_COPY_H_
