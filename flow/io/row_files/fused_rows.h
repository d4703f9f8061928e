// FBGEMM's fused rows, which PyTorch's embedding_bag_byte_prepack and embedding_bag_4bit_prepack
// make: a row's codes, then its scale and its bias. Those two are float32 after 8-bit codes, and
// float16 after 4-bit codes. The functions are stateless, and `bits` must be 8 or 4 unless noted.

#ifndef LARDER_FLOW_IO_ROW_FILES_FUSED_ROWS_H_
#define LARDER_FLOW_IO_ROW_FILES_FUSED_ROWS_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "device/row_format.h"
#include "device/tensor.h"
#include "flow/io/row_files/array_file.h"

namespace larder {

// The format that holds such rows without any rounding.
RowFormat FusedFormat(int bits);

int64_t WidthOfFusedRows(int bits, int64_t row_bytes);

// InvalidArgument for any other `bits`, or unless the file is a matrix of such rows. They must have
// `width` values, unless that is 0.
absl::Status CheckFusedRows(const ArrayFile& file, int bits, int64_t width);

// Turns a uint8 matrix of fused rows into one of rows in their FusedFormat, which pads the codes.
absl::StatusOr<Tensor> PadFusedRows(const Tensor& rows, const RowFormat& format, int64_t width);

}  // namespace larder

#endif  // LARDER_FLOW_IO_ROW_FILES_FUSED_ROWS_H_
