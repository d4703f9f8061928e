// Describes one array of table rows or keys, and reads ranges of it. The array is a .npy file, a
// column of a Parquet file, raw little-endian numbers as HugeCTR writes them, or a tensor that
// stands in for a .npy file.

#ifndef LARDER_FLOW_IO_ROW_FILES_ARRAY_FILE_H_
#define LARDER_FLOW_IO_ROW_FILES_ARRAY_FILE_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "device/tensor.h"

namespace larder {

// Where an array is: in the file or folder at a path, or in memory. A plain value.
struct ArraySource {
  ArraySource(std::string file) : path(std::move(file)) {}
  ArraySource(const char* file) : path(file) {}
  // Messages show `name` in place of a path. The values must not change while they are in use.
  ArraySource(std::string name, Tensor tensor) : path(std::move(name)), values(std::move(tensor)) {}

  static ArraySource Column(std::string parquet_file, std::string column);

  bool is_folder() const;

  std::string path;
  std::optional<Tensor> values;
  std::string column;
};

// A plain value that keeps no file open, so a table may have more shards than a process may have
// open files. Its const methods are thread-safe. A malformed file is InvalidArgument or DataLoss,
// and error messages start with the path.
struct ArrayFile {
  // Returns the rows [begin, end), which must exist, converted as ConvertWithoutLoss does. The
  // calls must go forwards. A Reader owns its open file, and may outlive the ArrayFile.
  using Reader = std::function<absl::StatusOr<Tensor>(int64_t begin, int64_t end, DType type)>;

  // Reads the file's header and size. A file without the .npy header is taken as a raw vector of
  // `raw_type`, and is refused if its extension or its first bytes show another format.
  static absl::StatusOr<ArrayFile> Inspect(const ArraySource& source, DType raw_type);

  // Open(), or later the Reader, returns DataLoss if the file has changed since Inspect().
  absl::StatusOr<Reader> Open() const;

  int64_t rows() const { return shape[0]; }

  // The type and the shape, as in "float32[1000, 16]".
  std::string TypeString() const;

  std::string path;
  FileVersion version;
  bool raw = false;
  DType type = DType::kFloat32;
  // Has at least one axis. The caller may give a raw file another shape with the same number of
  // elements.
  Shape shape;
  // Set for an array in memory.
  std::optional<Tensor> values;
  // Set for a column of a Parquet file.
  std::string column;
};

}  // namespace larder

#endif  // LARDER_FLOW_IO_ROW_FILES_ARRAY_FILE_H_
