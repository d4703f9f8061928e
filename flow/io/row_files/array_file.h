// Describes one array of table rows or keys on disk, and reads ranges of it. The file is a .npy
// file, or raw little-endian numbers as HugeCTR writes them.

#ifndef LARDER_FLOW_IO_ROW_FILES_ARRAY_FILE_H_
#define LARDER_FLOW_IO_ROW_FILES_ARRAY_FILE_H_

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "device/tensor.h"

namespace larder {

// A plain value that keeps no file open, so a table may have more shards than a process may have
// open files. Its const methods are thread-safe. A malformed file is InvalidArgument or DataLoss,
// and error messages start with the path.
struct ArrayFile {
  // Returns the rows [begin, end), which must exist, converted as ConvertWithoutLoss does. A Reader
  // owns its open file, and may outlive the ArrayFile.
  using Reader = std::function<absl::StatusOr<Tensor>(int64_t begin, int64_t end, DType type)>;

  // Reads the file's header and size. A file without the .npy header is taken as a raw vector of
  // `raw_type`, and is refused if its extension or its first bytes show another format.
  static absl::StatusOr<ArrayFile> Inspect(std::string path, DType raw_type);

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
};

}  // namespace larder

#endif  // LARDER_FLOW_IO_ROW_FILES_ARRAY_FILE_H_
