// RowFormat says how the values of a table's row are kept as bytes. Files, stores and caches all
// hold rows in that form, and only the pooling kernel decodes them. Everything here is a plain
// value or a stateless function, and is thread-safe.

#ifndef LARDER_DEVICE_ROW_FORMAT_H_
#define LARDER_DEVICE_ROW_FORMAT_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/dtype.h"

namespace larder {

// A quantised row has an unsigned code for each value, and a scale for each block of values. Its
// bytes are the codes, then the scales, and then any zero points or biases. Of two 4-bit codes, the
// first has the byte's low bits. The codes, and the whole row, are padded with zeros to a multiple
// of four bytes. Stores hold these bytes, so the layout must not change.
struct Quantization {
  enum class Offset : uint8_t {
    kCentered,   // (code - 2^(bits - 1)) * scale
    kZeroPoint,  // (code - zero_point) * scale, as in ONNX. A zero point takes one byte.
    kBias,       // code * scale + bias, rounded once, as in FBGEMM. A bias has the scale's type.
  };

  // A block's size is a multiple of this, so that no vector of a kernel lies in two blocks.
  static constexpr int64_t kBlockUnit = 16;

  // Where the parts of a row start, and the row's size, in bytes.
  struct Layout {
    int64_t block_size = 0;  // Never 0.
    int64_t blocks = 0;
    size_t scales = 0;
    size_t offsets = 0;
    size_t size = 0;
  };

  Layout LayoutOf(int64_t width) const;
  int center() const { return 1 << (bits - 1); }

  int bits = 8;            // Or 4.
  int64_t block_size = 0;  // 0 gives the whole row one scale.
  Offset offset = Offset::kBias;
  DType scale_type = DType::kFloat32;  // Or kFloat16.

  friend bool operator==(const Quantization&, const Quantization&) = default;
};

class RowFormat {
 public:
  // A row that is an array of `type`.
  RowFormat(DType type = DType::kFloat32) : type_(type) {}  // NOLINT(google-explicit-constructor)
  explicit RowFormat(const Quantization& quantization) : quantization_(quantization) {}

  // Reads what ToString wrote. Empty for any other text.
  static std::optional<RowFormat> Parse(std::string_view text);

  // False for strings, and for a quantisation that breaks the rules above.
  bool IsValid() const;

  // Null unless the rows are quantised.
  const Quantization* quantization() const { return quantization_ ? &*quantization_ : nullptr; }

  // The type of the row's elements, or float32 if the row is quantised.
  DType element_type() const { return type_; }

  // The type that a lookup gives: float32 for narrower floats and for quantised rows. Rows of any
  // other type, such as those of a map from ids to ids, are only copied and cannot be pooled.
  DType value_type() const;
  bool can_pool() const { return value_type() == DType::kFloat32; }

  size_t RowSize(int64_t width) const;

  // A type's name, or BITS/BLOCK/OFFSET/SCALE_TYPE, as in "int8/row/bias/float32" and
  // "int4/32/zero_point/float16".
  std::string ToString() const;

  friend bool operator==(const RowFormat&, const RowFormat&) = default;

 private:
  DType type_ = DType::kFloat32;
  std::optional<Quantization> quantization_;
};

// The formats that users ask for by name: "float16", "bfloat16", and "int8" and "int4" with a
// float32 scale and bias for each row. Empty for "", and InvalidArgument for any other name.
absl::StatusOr<std::optional<RowFormat>> ParseCompactFormat(std::string_view name);

// These convert between floats and a row of a floating-point or quantised format, in host memory
// and at any alignment. Quantising maps each block's lowest and highest value to the first and last
// code, and so keeps a row of zeros exact.
void DecodeRow(const RowFormat& format, const std::byte* row, absl::Span<float> values);
void EncodeRow(const RowFormat& format, absl::Span<const float> values, std::byte* row);

// Whether EncodeRow can keep the values apart from rounding. A narrow type may turn a large value
// into an infinity, and a quantised row holds neither infinities nor NaN.
bool FitsFormat(const RowFormat& format, absl::Span<const float> values);

// The code at `position` in an array of 4-bit or 8-bit codes.
inline int CodeAt(const std::byte* codes, int bits, int64_t position) {
  const auto byte = std::to_integer<int>(codes[position * bits / 8]);
  return bits == 8 ? byte : byte >> (position % 2 * 4) & 0xF;
}

// The bits that the code takes must be zero beforehand.
inline void PutCode(int code, int bits, int64_t position, std::byte* codes) {
  codes[position * bits / 8] |= static_cast<std::byte>(code << (position * bits % 8));
}

}  // namespace larder

#endif  // LARDER_DEVICE_ROW_FORMAT_H_
