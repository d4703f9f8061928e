#include "flow/io/row_files/fused_rows.h"

#include <algorithm>
#include <cstddef>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace larder {
namespace {

DType FusedScaleType(int bits) { return bits == 8 ? DType::kFloat32 : DType::kFloat16; }

// The bytes of a row's scale and bias.
int64_t FusedTailSize(int bits) { return 2 * static_cast<int64_t>(SizeOf(FusedScaleType(bits))); }

}  // namespace

RowFormat FusedFormat(int bits) {
  return RowFormat(Quantization{
      .bits = bits, .offset = Quantization::Offset::kBias, .scale_type = FusedScaleType(bits)});
}

int64_t WidthOfFusedRows(int bits, int64_t row_bytes) {
  return (row_bytes - FusedTailSize(bits)) * 8 / bits;
}

absl::Status CheckFusedRows(const ArrayFile& file, int bits, int64_t width) {
  if (bits != 8 && bits != 4) return absl::InvalidArgumentError("fused rows have 8 or 4 bits");
  if (file.raw || file.type != DType::kUint8 || file.shape.size() != 2 ||
      file.shape[1] <= FusedTailSize(bits)) {
    return absl::InvalidArgumentError(absl::StrCat(
        file.raw ? "is no .npy file" : "holds " + file.TypeString(), ", but fused ", bits,
        "-bit rows are a matrix of uint8 with more than ", FusedTailSize(bits), " columns"));
  }
  const int64_t found = WidthOfFusedRows(bits, file.shape[1]);
  if (width == 0 || width == found) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("has rows of width ", found, ", not ", width));
}

absl::StatusOr<Tensor> PadFusedRows(const Tensor& rows, const RowFormat& format, int64_t width) {
  const Quantization::Layout layout = format.quantization()->LayoutOf(width);
  const auto size = static_cast<int64_t>(layout.size);
  const int64_t given = rows.shape()[1];
  if (size == given) return rows;
  LARDER_ASSIGN_OR_RETURN(Tensor padded, Tensor::Allocate(DType::kUint8, {rows.shape()[0], size}));
  const int64_t tail = FusedTailSize(format.quantization()->bits);
  const auto* from = static_cast<const std::byte*>(rows.data());
  auto* to = static_cast<std::byte*>(padded.data());
  for (int64_t row = 0; row < rows.shape()[0]; ++row, from += given) {
    to = std::copy_n(from, given - tail, to);
    to = std::fill_n(to, size - given, std::byte{0});
    to = std::copy_n(from + given - tail, tail, to);
  }
  return padded;
}

}  // namespace larder
