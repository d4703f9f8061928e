#include "flow/graph/onnx/quantized_rows.h"

#include <algorithm>
#include <vector>

#include "base/status.h"

namespace larder::graph {
namespace {

// Copies a row's integers as unsigned codes of `bits` bits. Flipping the top bit of a signed
// integer adds half the range, which cancels out between a code and its zero point.
void CopyAsUnsigned(const QuantizedRows::Part& part, int64_t row, const std::byte* from, int bits,
                    std::byte* to) {
  const int flip = part.is_signed ? 1 << (part.bits - 1) : 0;
  const int64_t skipped = row * part.row_stride * part.bits % 8 / part.bits;
  int64_t done = 0;
  if (skipped == 0 && bits == part.bits) {
    const auto flips = static_cast<std::byte>(bits == 4 ? flip * 0x11 : flip);
    const int64_t bytes = part.row_size * bits / 8;
    std::transform(from, from + bytes, to, [&](std::byte byte) { return byte ^ flips; });
    done = bytes * 8 / bits;
  }
  for (; done < part.row_size; ++done)
    PutCode(CodeAt(from, part.bits, skipped + done) ^ flip, bits, done, to);
}

}  // namespace

void QuantizedRows::Pack(int64_t row, const RowParts& from, std::byte* record) const {
  const Quantization::Layout layout = format.LayoutOf(width());
  std::fill_n(record, layout.size, std::byte{0});
  CopyAsUnsigned(parts[kCodes], row, from[kCodes], format.bits, record);
  std::copy_n(from[kScales], layout.offsets - layout.scales, record + layout.scales);
  CopyAsUnsigned(parts[kZeroPoints], row, from[kZeroPoints], 8, record + layout.offsets);
}

absl::Status QuantizedRows::Decode(int64_t rows, DType type, std::byte* out) const {
  std::array<std::vector<std::byte>, 3> arrays;
  for (size_t i = 0; i < parts.size(); ++i) {
    arrays[i].resize(parts[i].array.size);
    if (parts[i].row_size > 0) LARDER_RETURN_IF_ERROR(parts[i].array.Read(arrays[i].data()));
  }
  const RowFormat packed(format);
  std::vector<std::byte> record(packed.RowSize(width()));
  std::vector<float> values(width());
  for (int64_t row = 0; row < rows; ++row) {
    RowParts from;
    for (size_t i = 0; i < parts.size(); ++i) from[i] = arrays[i].data() + parts[i].BeginOf(row);
    Pack(row, from, record.data());
    DecodeRow(packed, record.data(), absl::MakeSpan(values));
    EncodeRow(type, values, out + row * width() * SizeOf(type));
  }
  return absl::OkStatus();
}

}  // namespace larder::graph
