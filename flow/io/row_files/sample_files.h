// Builds the contents of small raw and .npy files of rows or keys, for tests.

#ifndef LARDER_FLOW_IO_ROW_FILES_SAMPLE_FILES_H_
#define LARDER_FLOW_IO_ROW_FILES_SAMPLE_FILES_H_

#include <string>
#include <vector>

#include "device/tensor.h"
#include "flow/io/formats/npy/npy_header.h"
#include "flow/io/formats/number.h"

namespace larder {

inline std::string RawBytes(DType type, const std::vector<Number>& values) {
  std::string bytes(values.size() * SizeOf(type), '\0');
  for (size_t i = 0; i < values.size(); ++i)
    CHECK(StoreNumber(values[i], type, &bytes[i * SizeOf(type)]));
  return bytes;
}

inline std::string NpyBytes(DType type, const Shape& shape, const std::vector<Number>& values) {
  return FormatNpyHeader(type, shape).value() + RawBytes(type, values);
}

}  // namespace larder

#endif  // LARDER_FLOW_IO_ROW_FILES_SAMPLE_FILES_H_
