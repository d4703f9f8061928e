// The interfaces for reading a model's inputs from files and writing its outputs to files, one
// batch of rows at a time. open.h chooses the implementation for a file's format.
//
// A Batch is a plain value that owns its contents and may outlive its source. Sources and sinks own
// their open files, are not thread-safe, and return every error as a status.

#ifndef LARDER_FLOW_IO_BATCHES_BATCH_H_
#define LARDER_FLOW_IO_BATCHES_BATCH_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/io/formats/arrow/data.h"

namespace larder {

// Where a row lies among the files of an input.
struct RowPlace {
  uint64_t number : 40;  // A line, counted from 1, or a row, counted from 0.
  uint64_t is_line : 1;
  uint64_t part : 23;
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
  // Each row's place. Empty if RowInInput() says all there is to say.
  std::vector<RowPlace> places;
  // The columns to copy to the output, as one record batch for each of the table's record batches
  // that gave rows to this batch.
  std::vector<ArrowData> kept;
};

struct SourceInfo {
  // As in "FILE: line 7", for a row of the batch.
  std::string PlaceOf(const Batch& batch, int64_t row) const {
    if (batch.places.empty()) return name + ": row " + std::to_string(batch.RowInInput(row));
    const RowPlace place = batch.places[row];
    return parts[place.part] + (place.is_line ? ": line " : ": row ") +
           std::to_string(place.number);
  }

  // The names by which error messages refer to the input, and to each of its files.
  std::string name;
  std::vector<std::string> parts;
  // The columns of Batch::kept.
  std::vector<ArrowField> kept;
};

// Reads an input as a sequence of batches. Not thread-safe, except for info() and name().
class BatchSource {
 public:
  explicit BatchSource(SourceInfo info) : info_(std::move(info)) {}
  virtual ~BatchSource() = default;

  const SourceInfo& info() const { return info_; }
  const std::string& name() const { return info_.name; }

  // Returns the next batch, or nullopt at the end. An input with no rows gives one batch of zero
  // rows. Do not call Next() again after an error.
  virtual absl::StatusOr<std::optional<Batch>> Next() = 0;

 private:
  const SourceInfo info_;
};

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
