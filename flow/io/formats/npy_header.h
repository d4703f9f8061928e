// The header of NumPy's .npy format.

#ifndef LARDER_FLOW_IO_FORMATS_NPY_HEADER_H_
#define LARDER_FLOW_IO_FORMATS_NPY_HEADER_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "device/dtype.h"
#include "device/tensor.h"

namespace larder {

struct NpyHeader {
  DType type = DType::kFloat32;
  // In the file. Strings are padded with zeros to one size, and are bytes or else UTF-32.
  size_t element_size = 0;
  bool utf32 = false;
  Shape shape;
  bool byte_swapped = false;
  bool fortran_order = false;
  int64_t data_offset = 0;
};

// Reads versions 1 to 3, and checks that the file holds just the data described. InvalidArgument
// or DataLoss, starting with the path, otherwise and for elements that are neither numbers nor
// strings.
absl::StatusOr<NpyHeader> ReadNpyHeader(const File& file);

// For a row-major array in the host's byte order. Its length does not depend on the first axis.
// InvalidArgument for a type that NumPy has no plain form of.
absl::StatusOr<std::string> FormatNpyHeader(DType type, const Shape& shape);

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_NPY_HEADER_H_
