#include "device/cpu/compute/strided_copy.h"

#include <array>

#include "device/cpu/compute/arithmetic.h"
#include "device/cpu/compute/vector_copy.h"
#include "device/cpu/parallel.h"

namespace larder {
namespace {

// The type only gives the size: elements move by memcpy, which may alias anything.
template <typename Bits>
struct Copier {
  static constexpr int64_t kSize = sizeof(Bits);

  static void Fill(std::byte* to, const std::byte* from, int64_t count) {
    constexpr int64_t kPiece = 16 / kSize;
    Bits value;
    std::memcpy(&value, from, kSize);
    std::array<Bits, kPiece> piece;
    piece.fill(value);
    int64_t i = 0;
    for (; i + kPiece <= count; i += kPiece) std::memcpy(to + i * kSize, &piece, sizeof(piece));
    for (; i < count; ++i) std::memcpy(to + i * kSize, &value, kSize);
  }

  // Returns false if no vectorised copy suits the plane.
  bool CopyPlaneInVectors(std::byte* to, const std::byte* from) const {
    // From this size on, memcpy is as quick.
    constexpr int64_t kLongRow = 4096;
    PlaneCopy copy = {block.sizes[1], block.sizes[0] * kSize, to, to_strides[1] * kSize,
                      from,           from_strides[1] * kSize};
    if (to_strides[0] != 1 || copy.row_size < kShortestVectorRow) return false;
    if (from_strides[0] == 1 && copy.row_size < kLongRow) {
      CopyVectorRows(copy);
    } else if (from_strides[0] == 0) {
      FillVectorRows(copy, kSize);
    } else if (kSize == 4 && from_strides[0] != 1 && from_strides[1] == 1 && copy.rows >= 4) {
      copy.from_stride = from_strides[0] * kSize;
      TransposeVectorRows(copy);
    } else {
      return false;
    }
    return true;
  }

  void CopyPlane(std::byte* to, const std::byte* from) const {
    if (CopyPlaneInVectors(to, from)) return;
    const int64_t count = block.sizes[0];
    const int64_t to_step = to_strides[0] * kSize;
    const int64_t from_step = from_strides[0] * kSize;
    const auto for_each_row = [&, rows = block.sizes[1], to_row = to_strides[1] * kSize,
                               from_row = from_strides[1] * kSize](const auto& copy) {
      for (int64_t row = 0; row < rows; ++row) copy(to + row * to_row, from + row * from_row);
    };
    if (to_step == kSize && from_step == kSize) {
      for_each_row([=](std::byte* a, const std::byte* b) { CopyRun(a, b, count * kSize); });
    } else if (to_step == kSize && from_step == 0) {
      for_each_row([=](std::byte* a, const std::byte* b) { Fill(a, b, count); });
    } else {
      for_each_row([=](std::byte* a, const std::byte* b) {
#pragma GCC unroll 4
        for (int64_t i = 0; i < count; ++i) std::memcpy(a + i * to_step, b + i * from_step, kSize);
      });
    }
  }

  void Copy(int axis, std::byte* to, const std::byte* from) const {
    if (axis == 1) return CopyPlane(to, from);
    for (int64_t i = 0; i < block.sizes[axis]; ++i) {
      Copy(axis - 1, to + i * to_strides[axis] * kSize, from + i * from_strides[axis] * kSize);
    }
  }

  const LoopBlock& block;
  const PerAxis& to_strides;
  const PerAxis& from_strides;
};

}  // namespace

void CopyBlock(const LoopBlock& block, size_t element_size, std::byte* to,
               const PerAxis& to_strides, const std::byte* from, const PerAxis& from_strides) {
  VisitBits(element_size, [&]<typename Bits>(Bits) {
    Copier<Bits>{block, to_strides, from_strides}.Copy(block.rank - 1, to, from);
  });
}

void CopyView(ThreadPool& pool, const TensorView& to, const TensorView& from) {
  constexpr int64_t kBlockSize = 8192;
  const auto size = static_cast<int64_t>(SizeOf(to.type));
  LoopNest nest(to);
  const int source = nest.Add(from.strides);
  nest.Divide(kBlockSize, kBlockSize);
  const auto copy_blocks = [&](int64_t begin, int64_t end) {
    for (LoopNest::Cursor cursor(nest, begin); begin < end; ++begin, cursor.Next()) {
      CopyBlock(cursor.block(), size,
                static_cast<std::byte*>(to.data) + cursor.OffsetOf(LoopNest::kOutput) * size,
                nest.strides(LoopNest::kOutput),
                static_cast<const std::byte*>(from.data) + cursor.OffsetOf(source) * size,
                nest.strides(source));
    }
  };
  ForRanges(pool, nest.block_count(), nest.first_block().element_count, copy_blocks);
}

}  // namespace larder
