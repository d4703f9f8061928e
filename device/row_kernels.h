// The interface through which a device moves, pools and updates the rows of embedding tables. The
// caller owns all the memory that a task points to, and keeps it valid until the work has ended.

#ifndef LARDER_DEVICE_ROW_KERNELS_H_
#define LARDER_DEVICE_ROW_KERNELS_H_

#include <cstddef>
#include <cstdint>
#include <limits>

#include "absl/types/span.h"
#include "device/context.h"
#include "device/row_format.h"

namespace larder {

// An index in a RowList that stands for no row. Pooling skips it, and a mean does not count it.
inline constexpr int64_t kNoRow = std::numeric_limits<int64_t>::min();

// A list of rows in device memory: the i-th row starts at `base + indices[i] * stride`. For a
// resident table, `base` is its address, `stride` its row size, and `indices` the ids. For rows at
// arbitrary addresses, `base` is 0, `stride` is 1, and `indices` holds the addresses. Kernels do
// not check the list, so the caller must check ids first.
struct RowList {
  uintptr_t base = 0;
  int64_t stride = 1;
  const int64_t* indices = nullptr;
  int64_t count = 0;
};

enum class Pooling : uint8_t { kSum, kMean, kMax };

// The bags of one batch that are pooled from one table. Every pointer is a device address.
struct PoolTask {
  RowList rows;
  // If the format cannot be pooled, each bag must be one row, with no weight and never kNoRow. On a
  // device other than the host, a row is aligned as its elements, and a quantised row as a float.
  RowFormat row_type;
  int64_t width = 0;

  // Bag b is the rows from bag_starts[b] up to the next start, or to the end for the last bag. The
  // starts never decrease and lie in [0, rows.count]. If null, the rows divide evenly into the
  // bags; with one row in each, that is a plain gather, which keeps every bit of a float32 row.
  const int64_t* bag_starts = nullptr;
  int64_t bag_count = 0;
  Pooling pooling = Pooling::kSum;
  // If not null, a factor for each row.
  const float* weights = nullptr;

  // An array of the format's value type. Bag b's `width` results start at element
  // `b * output_stride`. An empty bag gives zeros.
  void* output = nullptr;
  int64_t output_stride = 0;
};

// One optimizer step, in float32 with no fused multiply-add. For an element w with gradient g, to
// which `weight_decay * w` is first added unless the decay is zero:
//
//   kSgd             w -= rate * g
//   kAdagrad         s += g * g;  w -= rate * (g / (sqrt(s) + epsilon))
//   kAdam            m += (g - m) * mean_share;  s += (g * g - s) * square_share;
//                    w -= rate * (m / (sqrt(s) + epsilon))
//   kRowWiseAdagrad  s += mean(g * g), with one s for the row;  w -= rate / (sqrt(s) + epsilon) * g
struct UpdateRule {
  // The enum's values are stored in checkpoints, so they must not change.
  enum class Kind : uint8_t { kSgd = 0, kAdagrad = 1, kAdam = 2, kRowWiseAdagrad = 3 };

  Kind kind = Kind::kSgd;
  float rate = 0;
  float epsilon = 0;
  float mean_share = 0;
  float square_share = 0;
  float weight_decay = 0;
};

// The rows of one table that an optimizer step updates. Every pointer is a device address.
struct UpdateTask {
  // The rows must be distinct. Each row is `width` float32 values, followed by `width` values of m
  // and then of s, if the rule uses them. Row-wise Adagrad's s is one value.
  RowList rows;
  int64_t width = 0;
  // The gradients of the rows, packed in list order with `width` values each.
  const float* gradients = nullptr;
  UpdateRule rule;
};

// Each call queues work on `stream`, which belongs to the kernels' context and reports any failure.
// Thread-safe.
class RowKernels {
 public:
  virtual ~RowKernels() = default;

  // If false, the device runs no code and only holds rows. Pool and Update then fail the stream.
  // SwapIn and SwapOut then take `rows.indices` and `packed` in host memory, and read the indices
  // before the call returns.
  virtual bool computes_on_rows() const { return true; }

  // Combines a bag's rows in list order, so the result depends only on the rows' values and not on
  // their addresses. The `tasks` array is read before the call returns.
  virtual void Pool(Stream& stream, absl::Span<const PoolTask> tasks) = 0;

  // Changes the rows in place. `tasks` itself is read before the call returns.
  virtual void Update(Stream& stream, absl::Span<const UpdateTask> tasks) = 0;

  // SwapIn copies `row_size` bytes from `packed` to each row, and SwapOut copies the other way.
  // `packed` is device memory that holds the rows end to end. The rows of SwapIn must be distinct.
  virtual void SwapIn(Stream& stream, const std::byte* packed, RowList rows, size_t row_size) = 0;
  virtual void SwapOut(Stream& stream, RowList rows, std::byte* packed, size_t row_size) = 0;
};

}  // namespace larder

#endif  // LARDER_DEVICE_ROW_KERNELS_H_
