// Reads and writes NumPy's .npy files, a range of rows at a time, so that a file may be larger than
// memory. A row is one index of the first axis. Error messages start with the file's path.

#ifndef LARDER_FLOW_IO_FORMATS_NPY_NPY_H_
#define LARDER_FLOW_IO_FORMATS_NPY_NPY_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/atomic_file.h"
#include "base/file.h"
#include "device/tensor.h"
#include "flow/io/formats/npy/npy_header.h"

namespace larder {

// Returns row-major tensors in the host's byte order, whatever the file's layout, and converts
// Unicode strings to UTF-8. Thread-safe.
class NpyReader {
 public:
  static absl::StatusOr<NpyReader> Open(std::string path);

  const std::string& path() const { return file_.path(); }
  DType type() const { return header_.type; }
  const Shape& shape() const { return header_.shape; }

  // Both convert to `type` as ConvertWithoutLoss does. The rows must exist.
  absl::StatusOr<Tensor> ReadAll(DType type) const;
  absl::StatusOr<Tensor> ReadRows(int64_t begin, int64_t end, DType type) const;
  // Reads the positions [begin, end) of any axis, in the file's own type.
  absl::StatusOr<Tensor> ReadAlong(size_t axis, int64_t begin, int64_t end) const;

 private:
  NpyReader(File file, NpyHeader header) : file_(std::move(file)), header_(std::move(header)) {}

  // These read the part that has this shape, and starts at `begin` along `axis`. ReadElements puts
  // it in row-major order, but does not otherwise convert it.
  absl::StatusOr<Tensor> Read(size_t axis, int64_t begin, Shape shape) const;
  absl::Status ReadElements(size_t axis, int64_t begin, const Tensor& part, char* out) const;
  absl::StatusOr<Tensor> Converted(const Tensor& rows, DType type, int64_t first_row) const;

  File file_;
  NpyHeader header_;
};

// The file appears at Commit(), whole, or not at all. Not thread-safe.
class NpyWriter {
 public:
  static absl::StatusOr<NpyWriter> Create(std::string path);

  // Appends `rows` along the first axis. InvalidArgument if the type or the other axes differ from
  // the first call's. NumPy has no bfloat16, so bfloat16 is written as float32.
  absl::Status Append(const Tensor& rows);

  // Call Commit() once, after at least one Append().
  absl::Status Commit() { return file_.Commit(); }

 private:
  explicit NpyWriter(AtomicFile file) : file_(std::move(file)) {}

  AtomicFile file_;
  std::optional<DType> type_;
  Shape shape_;
};

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_NPY_NPY_H_
