#include "device/cpu/compute/indexing/gather.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "base/numbers/indices.h"
#include "base/status.h"
#include "device/cpu/compute/arithmetic.h"
#include "device/cpu/compute/kernel.h"
#include "device/cpu/compute/loop_nest.h"
#include "device/cpu/compute/strided_copy.h"
#include "device/cpu/parallel.h"

namespace larder {
namespace {

constexpr int64_t kBlockSize = 16384;

// The address at which a part of a block starts in each operand. `data` points at index 0 of the
// gathered axis.
struct OperandPointers {
  std::byte* output;
  const std::byte* data;
  const int64_t* indices;
};

// Gathers elements of `kSize` bytes.
template <int64_t kSize>
class ElementGatherer {
 public:
  ElementGatherer(const TensorView& data, const TensorView& indices, const TensorView& output,
                  int axis)
      : nest_(output),
        origin_{static_cast<std::byte*>(output.data), static_cast<const std::byte*>(data.data),
                static_cast<const int64_t*>(indices.data)},
        axis_size_(data.sizes[axis]),
        axis_step_(data.strides[axis] * kSize) {
    std::array<int64_t, kMaxRank> other_strides = data.strides;
    other_strides[axis] = 0;
    nest_.Add(other_strides);
    nest_.Add(indices.strides);
    nest_.Divide(kBlockSize, kBlockSize);
  }

  absl::Status Run(ThreadPool& pool) const {
    const auto gather_blocks = [&](int64_t begin, int64_t end) {
      for (LoopNest::Cursor cursor(nest_, begin); begin < end; ++begin, cursor.Next()) {
        const OperandPointers origin = {origin_.output + cursor.OffsetOf(kOutput) * kSize,
                                        origin_.data + cursor.OffsetOf(kData) * kSize,
                                        origin_.indices + cursor.OffsetOf(kIndices)};
        LARDER_RETURN_IF_ERROR(Gather(cursor.block(), cursor.block().rank - 1, origin));
      }
      return absl::OkStatus();
    };
    return TryRanges(pool, nest_.block_count(), nest_.first_block().element_count, gather_blocks);
  }

 private:
  static constexpr int kOutput = LoopNest::kOutput;
  static constexpr int kData = 1;
  static constexpr int kIndices = 2;

  // One step along an axis in each operand.
  struct Step {
    OperandPointers From(const OperandPointers& origin, int64_t count) const {
      return {origin.output + count * output, origin.data + count * data,
              origin.indices + count * indices};
    }

    int64_t output;
    int64_t data;
    int64_t indices;
  };

  // Bytes that are adjacent both in a row of the output and in the data.
  struct ContiguousRun {
    int64_t output_offset;
    int64_t data_offset;
    int64_t size;
  };

  Step StepAlong(int axis) const {
    return {nest_.strides(kOutput)[axis] * kSize, nest_.strides(kData)[axis] * kSize,
            nest_.strides(kIndices)[axis]};
  }

  absl::Status Gather(const LoopBlock& block, int axis, const OperandPointers& origin) const {
    if (axis == 1) return GatherPlane(block.sizes[1], block.sizes[0], origin);
    for (int64_t i = 0; i < block.sizes[axis]; ++i) {
      LARDER_RETURN_IF_ERROR(Gather(block, axis - 1, StepAlong(axis).From(origin, i)));
    }
    return absl::OkStatus();
  }

  absl::Status GatherPlane(int64_t rows, int64_t columns, const OperandPointers& origin) const {
    const Step across = StepAlong(0);
    if (across.indices == 0 && across.output == kSize && across.data == kSize) {
      return CopyRows(rows, columns, origin);
    }
    if (rows > 2 && StepAlong(1).indices == 0) return RepeatIndices(rows, columns, origin);
    for (int64_t row = 0; row < rows; ++row) {
      const OperandPointers start = StepAlong(1).From(origin, row);
      for (int64_t column = 0; column < columns; ++column) {
        const OperandPointers at = across.From(start, column);
        int64_t index = *at.indices;
        if (!WrapIndex(index, axis_size_)) return IndexOutOfRange(index, axis_size_);
        std::memcpy(at.output, at.data + index * axis_step_, kSize);
      }
    }
    return absl::OkStatus();
  }

  // The fast path for a plane in which each row has a single index, and so is one contiguous copy.
  absl::Status CopyRows(int64_t rows, int64_t columns, const OperandPointers& origin) const {
    const Step down = StepAlong(1);
    for (int64_t row = 0; row < rows; ++row) {
      const OperandPointers at = down.From(origin, row);
      int64_t index = *at.indices;
      if (!WrapIndex(index, axis_size_)) return IndexOutOfRange(index, axis_size_);
      CopyRun(at.output, at.data + index * axis_step_, columns * kSize);
    }
    return absl::OkStatus();
  }

  // The fast path for a plane whose rows all have the same indices. The indices are checked and
  // merged into contiguous runs only once.
  absl::Status RepeatIndices(int64_t rows, int64_t columns, const OperandPointers& origin) const {
    const Step across = StepAlong(0);
    std::array<ContiguousRun, 512> runs;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    for (int64_t column = 0; column < columns;) {
      size_t count = 0;
      for (; column < columns && count < runs.size(); ++column) {
        int64_t index = origin.indices[column * across.indices];
        if (!WrapIndex(index, axis_size_)) return IndexOutOfRange(index, axis_size_);
        const ContiguousRun next = {column * across.output,
                                    column * across.data + index * axis_step_, kSize};
        if (count > 0 && AreAdjacent(runs[count - 1], next)) {
          runs[count - 1].size += kSize;
        } else {
          runs[count++] = next;
        }
      }
      CopyRuns({runs.data(), count}, rows, origin);
    }
    return absl::OkStatus();
  }

  static bool AreAdjacent(const ContiguousRun& first, const ContiguousRun& second) {
    return first.output_offset + first.size == second.output_offset &&
           first.data_offset + first.size == second.data_offset;
  }

  void CopyRuns(absl::Span<const ContiguousRun> runs, int64_t rows,
                const OperandPointers& origin) const {
    const Step down = StepAlong(1);
    for (int64_t row = 0; row < rows; ++row) {
      const OperandPointers at = down.From(origin, row);
      for (const auto [output_offset, data_offset, size] : runs) {
        if (size != kSize) {
          CopyRun(at.output + output_offset, at.data + data_offset, size);
        } else {
          std::memcpy(at.output + output_offset, at.data + data_offset, kSize);
        }
      }
    }
  }

  LoopNest nest_;
  const OperandPointers origin_;
  const int64_t axis_size_;
  const int64_t axis_step_;
};

class GatherKernel final : public CpuKernel {
 public:
  GatherKernel(const GatherSpec& spec, ThreadPool& pool) : CpuKernel(pool), spec_(spec) {}

 private:
  absl::Status Run(absl::Span<const TensorView> inputs, const TensorView& output) const override {
    return VisitBits(SizeOf(spec_.type), [&](auto bits) {
      return ElementGatherer<sizeof(bits)>(inputs[0], inputs[1], output, spec_.axis).Run(pool());
    });
  }

  const GatherSpec spec_;
};

}  // namespace

std::unique_ptr<Kernel> MakeCpuKernel(const GatherSpec& spec, ThreadPool& pool) {
  return std::make_unique<GatherKernel>(spec, pool);
}

}  // namespace larder
