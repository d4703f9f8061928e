// The interfaces for reading a model's inputs from files and writing its outputs to files, one
// batch of rows at a time. open.h chooses the implementation for a file's format.
//
// A Batch is a plain value that owns its contents and may outlive its source. Sources and sinks own
// their open files, are not thread-safe, and return every error as a status.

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
#include "flow/io/formats/arrow/data.h"
#include "flow/io/formats/record_reader.h"

namespace larder {

// A sequence of text cells, stored end to end so that a whole batch of cells takes few allocations.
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

// Consecutive or chosen rows of an input file, as the tensors that a model takes.
struct Batch {
  // Converts a row's position in this batch to its position in the whole input.
  int64_t RowInInput(int64_t row) const {
    return picked_rows.empty() ? first_row + row : picked_rows[row];
  }

  // One tensor for each input of the model, in the signature's order.
  std::vector<Tensor> inputs;
  int64_t first_row = 0;
  int64_t rows = 0;
  // The number of copies of the last row that follow the real rows in `inputs`. The caller drops
  // the outputs of these copies.
  int64_t padding = 0;
  // If the rows are not consecutive in the input, the position of each row in the input.
  std::vector<int64_t> picked_rows;
  // Whether the batch is the whole input, in the shapes that the user gave. The outputs may then
  // have any shape.
  bool whole = false;
  // The share of the input that has been read by the end of this batch, from 0 to 1; 0 if unknown.
  double fraction_read = 0;
  // Only for a text file: the line on which each row starts, and the cells of the columns that are
  // copied to the output (--keep), row after row.
  std::vector<int64_t> lines;
  PackedCells kept;
  // Only for an Arrow stream with columns to keep: those columns, as one record batch for each of
  // the stream's record batches that gave rows to this batch.
  std::vector<ArrowData> kept_parts;
};

// Reads an input as a sequence of batches. Not thread-safe.
class BatchSource {
 public:
  virtual ~BatchSource() = default;

  // The name by which error messages refer to the input.
  virtual const std::string& name() const = 0;

  // The names of the columns whose cells are in Batch::kept or Batch::kept_parts.
  virtual std::vector<std::string> kept_columns() const { return {}; }

  // Returns the next batch, or nullopt at the end. An input with no rows gives one batch of zero
  // rows. Do not call Next() again after an error.
  virtual absl::StatusOr<std::optional<Batch>> Next() = 0;
};

// How many bytes of text a sink buffers before it writes them.
inline constexpr size_t kSinkBufferBytes = size_t{1} << 18;

// Writes a model's outputs. No file is created or changed until Commit(), so destroying the sink
// earlier discards its output; only a stream, such as a pipe, gets the output as it is written. Not
// thread-safe.
class BatchSink {
 public:
  virtual ~BatchSink() = default;

  // `outputs` are in the signature's order.
  virtual absl::Status Write(const Batch& batch, absl::Span<const Tensor> outputs) = 0;

  // Makes the output appear. Call Commit() once, after at least one Write().
  virtual absl::Status Commit() = 0;
};

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_BATCH_H_
