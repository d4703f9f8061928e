// The kernels that move, pool and update the rows of embedding tables.

#ifndef LARDER_DEVICE_ROW_KERNELS_H_
#define LARDER_DEVICE_ROW_KERNELS_H_

#include <cstddef>
#include <cstdint>
#include <limits>

#include "absl/types/span.h"
#include "device/context.h"
#include "device/dtype.h"

namespace larder {

// In a list of rows, an entry that is left out of its bag and of a mean's count.
inline constexpr int64_t kNoRow = std::numeric_limits<int64_t>::min();

// Rows in device memory: the i-th starts at the address `base + indices[i] * stride`. A resident
// table is its address, its row size and the ids; scattered rows are 0, 1 and their addresses.
// Kernels trust the list, so ids are checked before.
struct RowList {
  uintptr_t base = 0;
  int64_t stride = 1;
  const int64_t* indices = nullptr;
  int64_t count = 0;
};

enum class Pooling : uint8_t { kSum, kMean, kMax };

// One table's share of a batch. Every pointer is a device address.
struct PoolTask {
  RowList rows;
  DType row_type = DType::kFloat32;  // Or kFloat16.
  int64_t width = 0;

  // Bag b is the rows from bag_starts[b] up to the next start, or to the end for the last bag. The
  // starts never decrease and lie in [0, rows.count]. If null, the rows divide evenly into the
  // bags; with one row in each, that is a plain gather, which keeps every bit of a float32 row.
  const int64_t* bag_starts = nullptr;
  int64_t bag_count = 0;
  Pooling pooling = Pooling::kSum;
  // If not null, a factor for each row.
  const float* weights = nullptr;

  // Bag b's `width` results go to `output + b * output_stride`. An empty bag gives zeros.
  float* output = nullptr;
  int64_t output_stride = 0;
};

// One optimizer step, in float32 with no fused multiply-add. For an element w with gradient g:
//
//   kSgd      w -= rate * g
//   kAdagrad  s += g * g;  w -= rate * (g / (sqrt(s) + epsilon))
//   kAdam     m += (g - m) * mean_share;  s += (g * g - s) * square_share;
//             w -= rate * (m / (sqrt(s) + epsilon))
struct UpdateRule {
  // The numbers are stored in checkpoints.
  enum class Kind : uint8_t { kSgd = 0, kAdagrad = 1, kAdam = 2 };

  Kind kind = Kind::kSgd;
  float rate = 0;
  float epsilon = 0;
  float mean_share = 0;
  float square_share = 0;
};

// One table's share of an optimizer step. Every pointer is a device address.
struct UpdateTask {
  // Distinct. Each is `width` float32 values, then as many for m and for s, if the rule has them.
  RowList rows;
  int64_t width = 0;
  // `width` for each row, end to end.
  const float* gradients = nullptr;
  UpdateRule rule;
};

// Each call queues work on a stream of the kernels' context and reports failure through it.
// Thread-safe.
class RowKernels {
 public:
  virtual ~RowKernels() = default;

  // If false, the device runs no code and only holds rows: Pool and Update fail the stream, and a
  // swap's list and packed rows lie on the host. The list is then read before the call returns.
  virtual bool computes_on_rows() const { return true; }

  // Combines a bag's rows in list order, so the result depends only on their values, wherever they
  // lie. `tasks` itself is read before the call returns.
  virtual void Pool(Stream& stream, absl::Span<const PoolTask> tasks) = 0;

  // Changes the rows in place. `tasks` itself is read before the call returns.
  virtual void Update(Stream& stream, absl::Span<const UpdateTask> tasks) = 0;

  // Copies `row_size` bytes of each row to or from `packed`, where they lie end to end on the
  // device. The rows that SwapIn writes are distinct.
  virtual void SwapIn(Stream& stream, const std::byte* packed, RowList rows, size_t row_size) = 0;
  virtual void SwapOut(Stream& stream, RowList rows, std::byte* packed, size_t row_size) = 0;
};

}  // namespace larder

#endif  // LARDER_DEVICE_ROW_KERNELS_H_
