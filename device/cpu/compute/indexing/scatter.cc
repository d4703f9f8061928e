#include "device/cpu/compute/indexing/scatter.h"

#include <cstdint>

#include "base/numbers/indices.h"
#include "base/status.h"
#include "device/cpu/compute/arithmetic.h"
#include "device/cpu/compute/kernel.h"
#include "device/cpu/compute/strided_copy.h"
#include "device/cpu/parallel.h"

namespace larder {
namespace {

template <typename T>
T& At(const TensorView& view, int64_t outer, int64_t j, int64_t inner) {
  return static_cast<T*>(
      view.data)[outer * view.strides[0] + j * view.strides[1] + inner * view.strides[2]];
}

template <typename T>
T Combine(ScatterOp op, T old, T update) {
  switch (op) {
    case ScatterOp::kAdd:
      return Add(old, update);
    case ScatterOp::kMultiply:
      return Multiply(old, update);
    case ScatterOp::kMin:
      return Smaller(old, update);
    case ScatterOp::kMax:
      return Larger(old, update);
    default:
      return update;
  }
}

// The fast path for scatter-add along one contiguous line, which a gather's gradient needs.
template <typename T>
absl::Status AddAlongLine(const TensorView& indices, const TensorView& updates,
                          const TensorView& output, int64_t outer) {
  const int64_t* const index_at = &At<int64_t>(indices, outer, 0, 0);
  const T* const update_at = &At<T>(updates, outer, 0, 0);
  T* const cell_at = &At<T>(output, outer, 0, 0);
  const int64_t size = output.sizes[1];
  for (int64_t j = 0, count = indices.sizes[1]; j < count; ++j) {
    int64_t index = index_at[j];
    if (!WrapIndex(index, size)) return IndexOutOfRange(index, size);
    cell_at[index] = Add(cell_at[index], update_at[j]);
  }
  return absl::OkStatus();
}

// Applies all the updates at position `outer` of the first axis.
template <typename T>
absl::Status ScatterPlane(ScatterOp op, const TensorView& indices, const TensorView& updates,
                          const TensorView& output, int64_t outer) {
  if (op == ScatterOp::kAdd && indices.sizes[2] == 1 && output.sizes[1] > 0 &&
      indices.strides[1] == 1 && updates.strides[1] == 1 && output.strides[1] == 1)
    return AddAlongLine<T>(indices, updates, output, outer);
  for (int64_t j = 0; j < indices.sizes[1]; ++j) {
    for (int64_t inner = 0; inner < indices.sizes[2]; ++inner) {
      int64_t index = At<int64_t>(indices, outer, j, inner);
      if (!WrapIndex(index, output.sizes[1])) return IndexOutOfRange(index, output.sizes[1]);
      T& cell = At<T>(output, outer, index, inner);
      cell = Combine(op, cell, At<T>(updates, outer, j, inner));
    }
  }
  return absl::OkStatus();
}

class ScatterKernel final : public CpuKernel {
 public:
  ScatterKernel(const ScatterSpec& spec, ThreadPool& pool) : CpuKernel(pool), spec_(spec) {}

 private:
  absl::Status Run(absl::Span<const TensorView> inputs, const TensorView& output) const override {
    constexpr int64_t kScalarCost = 8;
    CopyView(pool(), output, inputs[0]);
    const TensorView& indices = inputs[1];
    if (indices.element_count() == 0) return absl::OkStatus();
    const auto for_type = []<typename T>(T) { return &ScatterPlane<T>; };
    const auto scatter = IsComputeType(spec_.type) ? VisitComputeType(spec_.type, for_type)
                                                   : VisitBits(SizeOf(spec_.type), for_type);
    return TryRanges(
        pool(), output.sizes[0], indices.sizes[1] * indices.sizes[2] * kScalarCost,
        [&](int64_t begin, int64_t end) {
          for (int64_t outer = begin; outer < end; ++outer) {
            LARDER_RETURN_IF_ERROR(scatter(spec_.op, indices, inputs[2], output, outer));
          }
          return absl::OkStatus();
        });
  }

  const ScatterSpec spec_;
};

}  // namespace

std::unique_ptr<Kernel> MakeCpuKernel(const ScatterSpec& spec, ThreadPool& pool) {
  return std::make_unique<ScatterKernel>(spec, pool);
}

}  // namespace larder
