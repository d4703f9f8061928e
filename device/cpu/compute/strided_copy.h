// Copies elements between tensors in host memory that have the same shape and any strides.

#ifndef LARDER_DEVICE_CPU_COMPUTE_STRIDED_COPY_H_
#define LARDER_DEVICE_CPU_COMPUTE_STRIDED_COPY_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "base/thread_pool.h"
#include "device/cpu/compute/loop_nest.h"
#include "device/tensor.h"

namespace larder {

// Like memcpy, but inlined for short sizes, such as a row of features.
inline void CopyRun(std::byte* to, const std::byte* from, int64_t size) {
  // Copies in pieces of a fixed size. The last piece may overlap the piece before it.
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

// Copies one block of a LoopNest. `element_size` is 1, 2, 4 or 8.
void CopyBlock(const LoopBlock& block, size_t element_size, std::byte* to,
               const PerAxis& to_strides, const std::byte* from, const PerAxis& from_strides);

// The views must have the same type and the same shape, with at least one element.
void CopyView(ThreadPool& pool, const TensorView& to, const TensorView& from);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_STRIDED_COPY_H_
