// One array in a file: a .npy file, or bare little-endian numbers as HugeCTR writes them.

#ifndef LARDER_FLOW_IO_ROW_FILES_ARRAY_FILE_H_
#define LARDER_FLOW_IO_ROW_FILES_ARRAY_FILE_H_

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "device/tensor.h"

namespace larder {

// Holds no descriptor, so a table may have more shards than a process may have open files. Messages
// start with the path.
struct ArrayFile {
  // Gives the rows [begin, end), which must exist, converted as ConvertWithoutLoss does.
  using Reader = std::function<absl::StatusOr<Tensor>(int64_t begin, int64_t end, DType type)>;

  // A file that does not start as .npy files do is a vector of `raw_type`, unless its extension
  // or its header shows another format.
  static absl::StatusOr<ArrayFile> Inspect(std::string path, DType raw_type);

  // DataLoss, from here or from the reader, if the file has changed since it was inspected.
  absl::StatusOr<Reader> Open() const;

  int64_t rows() const { return shape[0]; }

  // "float32[1000, 16]".
  std::string TypeString() const;

  std::string path;
  FileVersion version;
  bool raw = false;
  DType type = DType::kFloat32;
  // Has at least one axis. That of a raw file may be changed to another with as many elements.
  Shape shape;
};

}  // namespace larder

#endif  // LARDER_FLOW_IO_ROW_FILES_ARRAY_FILE_H_
