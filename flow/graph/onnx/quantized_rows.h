// An ONNX file keeps a quantised matrix as up to three arrays: codes, scales and zero points.
// QuantizedRows describes those arrays, and joins a row's parts into the one record that caches and
// stores hold (see device/row_format.h). It is a plain value, and thread-safe.

#ifndef LARDER_FLOW_GRAPH_ONNX_QUANTIZED_ROWS_H_
#define LARDER_FLOW_GRAPH_ONNX_QUANTIZED_ROWS_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "base/numbers/rounding.h"
#include "device/row_format.h"
#include "flow/graph/onnx/weight.h"

namespace larder::graph {

struct QuantizedRows {
  // One of the arrays. Of two 4-bit elements, the first has the byte's low bits.
  struct Part {
    // The bytes [begin, end) of the array hold the rows [first, last).
    int64_t BeginOf(int64_t first) const { return first * row_stride * bits / 8; }
    int64_t EndOf(int64_t last) const {
      return CeilDiv(((last - 1) * row_stride + row_size) * bits, 8);
    }

    Weight array;
    int bits = 8;
    bool is_signed = false;
    // In elements. The stride is 0 if all rows share the part, and the size is 0 if the file lacks
    // the part.
    int64_t row_stride = 0;
    int64_t row_size = 0;
  };

  enum PartIndex : uint8_t { kCodes, kScales, kZeroPoints };
  // For each part, the address of its byte BeginOf(row).
  using RowParts = std::array<const std::byte*, 3>;

  int64_t width() const { return parts[kCodes].row_size; }

  // Writes the row's record, which has the format's RowSize.
  void Pack(int64_t row, const RowParts& from, std::byte* record) const;

  // Decodes the first `rows` rows into an array of `type`. Fails as Weight::Read does.
  absl::Status Decode(int64_t rows, DType type, std::byte* out) const;

  Quantization format;
  std::array<Part, 3> parts;
};

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_ONNX_QUANTIZED_ROWS_H_
