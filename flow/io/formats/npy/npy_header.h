// Parses and formats the header of NumPy's .npy format, which gives the array's type, shape and
// layout.

#ifndef LARDER_FLOW_IO_FORMATS_NPY_NPY_HEADER_H_
#define LARDER_FLOW_IO_FORMATS_NPY_NPY_HEADER_H_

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
  // The size of an element in the file. Strings are padded with zeros to this size, and consist of
  // bytes or, with `utf32`, of UTF-32 characters.
  size_t element_size = 0;
  bool utf32 = false;
  Shape shape;
  bool byte_swapped = false;
  bool fortran_order = false;
  int64_t data_offset = 0;
};

// Reads versions 1 to 3 of the format, and checks that the file holds exactly the data that the
// header describes. Fails with InvalidArgument or DataLoss, starting with the path, for a damaged
// file and for elements that are neither numbers nor strings.
absl::StatusOr<NpyHeader> ReadNpyHeader(const File& file);

// Returns the header for a row-major array in the host's byte order. The header's length does not
// depend on the size of the first axis, so a writer can update the header in place. InvalidArgument
// for a type that NumPy has no plain form of.
absl::StatusOr<std::string> FormatNpyHeader(DType type, const Shape& shape);

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_NPY_NPY_HEADER_H_
