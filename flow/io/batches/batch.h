// A model's inputs and outputs as streams of batches, whatever files they are in.

#ifndef LARDER_FLOW_IO_BATCHES_BATCH_H_
#define LARDER_FLOW_IO_BATCHES_BATCH_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/io/formats/record_reader.h"

namespace larder {

// Cells of text, packed so that a batch of them takes few allocations.
struct PackedCells {
  void Add(std::string_view cell, CellKind kind) {
    text += cell;
    ends.push_back(text.size());
    kinds.push_back(kind);
  }

  std::string_view operator[](size_t cell) const {
    const size_t begin = cell == 0 ? 0 : ends[cell - 1];
    return std::string_view(text).substr(begin, ends[cell] - begin);
  }

  std::string text;
  std::vector<size_t> ends;
  std::vector<CellKind> kinds;
};

struct Batch {
  int64_t RowInInput(int64_t row) const {
    return picked_rows.empty() ? first_row + row : picked_rows[row];
  }

  // In the signature's order.
  std::vector<Tensor> inputs;
  int64_t first_row = 0;
  int64_t rows = 0;
  // How many copies of the last row follow in `inputs`. Their outputs are to be dropped.
  int64_t padding = 0;
  // If the rows are not consecutive in the input, each one's number there.
  std::vector<int64_t> picked_rows;
  // Whether the batch is the whole input as the user shaped it, so that outputs may have any shape.
  bool whole = false;
  // How much of the input ends with this batch, from 0 to 1; 0 if unknown.
  double fraction_read = 0;
  // From a text file: each row's line, and its cells in the kept columns, row after row.
  std::vector<int64_t> lines;
  PackedCells kept;
};

// Not thread-safe.
class BatchSource {
 public:
  virtual ~BatchSource() = default;

  // What messages call the input.
  virtual const std::string& name() const = 0;

  // The headers of the cells in Batch::kept.
  virtual std::vector<std::string> kept_columns() const { return {}; }

  // Empty at the end. An input with no rows gives one batch with none. Stop at the first error.
  virtual absl::StatusOr<std::optional<Batch>> Next() = 0;
};

// How much text a sink gathers before it writes.
inline constexpr size_t kSinkBufferBytes = size_t{1} << 18;

// Leaves nothing behind, and changes nothing that was there, until Commit(). Not thread-safe.
class BatchSink {
 public:
  virtual ~BatchSink() = default;

  // `outputs` are in the signature's order.
  virtual absl::Status Write(const Batch& batch, absl::Span<const Tensor> outputs) = 0;

  // Call it once, after at least one Write().
  virtual absl::Status Commit() = 0;
};

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_BATCH_H_
