#include "device/row_format.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/numbers/rounding.h"
#include "device/float_conversion.h"

namespace larder {
namespace {

using Offset = Quantization::Offset;

constexpr size_t kRowAlignment = 4;
constexpr int64_t kLargestBlock = int64_t{1} << 30;
constexpr std::array<std::string_view, 3> kOffsetNames = {"centered", "zero_point", "bias"};

std::optional<DType> TypeNamed(std::string_view name) {
  for (int number = 1; number <= static_cast<int>(DType::kBfloat16); ++number) {
    const std::optional<DType> type = DTypeFromNumber(number);
    if (type.has_value() && NameOf(*type) == name) return type;
  }
  return std::nullopt;
}

float LoadFloat(DType type, const std::byte* numbers, int64_t position) {
  float value = 0;
  ConvertFloats(type, numbers + position * SizeOf(type), DType::kFloat32, &value, 1);
  return value;
}

// Returns the value as it was stored, since the codes must suit the rounded scale and bias.
float StoreFloat(double value, DType type, std::byte* numbers, int64_t position) {
  ConvertFloats(DType::kFloat64, &value, type, numbers + position * SizeOf(type), 1);
  return LoadFloat(type, numbers, position);
}

// A value of one block is `(code - zero_point) * scale + bias`. Adding minus zero changes nothing.
struct BlockScale {
  float scale = 0;
  float zero_point = 0;
  float bias = -0.0F;
};

BlockScale LoadBlockScale(const Quantization& form, const Quantization::Layout& layout,
                          const std::byte* row, int64_t block) {
  BlockScale result = {.scale = LoadFloat(form.scale_type, row + layout.scales, block)};
  if (form.offset == Offset::kBias) {
    result.bias = LoadFloat(form.scale_type, row + layout.offsets, block);
  } else {
    result.zero_point = static_cast<float>(
        form.offset == Offset::kCentered ? form.center() : CodeAt(row + layout.offsets, 8, block));
  }
  return result;
}

// Chooses and stores the scale and offset of one block. The sums are in double, where the distance
// between two floats cannot overflow.
void StoreBlockScale(const Quantization& form, const Quantization::Layout& layout,
                     absl::Span<const float> values, int64_t block, std::byte* row) {
  const auto [lowest, highest] = std::ranges::minmax(values);
  const double last_code = (1 << form.bits) - 1;
  const auto store_scale = [&](double scale) {
    return StoreFloat(scale, form.scale_type, row + layout.scales, block);
  };
  if (form.offset == Offset::kBias) {
    const double bias = StoreFloat(lowest, form.scale_type, row + layout.offsets, block);
    store_scale(std::max(highest - bias, 0.0) / last_code);
  } else if (form.offset == Offset::kCentered) {
    store_scale(std::max<double>(-lowest, highest) / (form.center() - 1));
  } else {
    const double below = std::max(-lowest, 0.0F);
    const double scale = store_scale((below + std::max(highest, 0.0F)) / last_code);
    const double zero_point = scale > 0 ? std::fmin(std::rint(below / scale), last_code) : 0;
    PutCode(static_cast<int>(zero_point), 8, block, row + layout.offsets);
  }
}

void Quantize(const Quantization& form, absl::Span<const float> values, std::byte* row) {
  const Quantization::Layout layout = form.LayoutOf(std::ssize(values));
  const double last_code = (1 << form.bits) - 1;
  std::fill_n(row, layout.size, std::byte{0});
  for (int64_t block = 0; block < layout.blocks; ++block) {
    int64_t position = block * layout.block_size;
    const absl::Span<const float> part = values.subspan(position, layout.block_size);
    StoreBlockScale(form, layout, part, block, row);
    const BlockScale scale = LoadBlockScale(form, layout, row, block);
    const double inverse = scale.scale > 0 ? 1.0 / scale.scale : 0;
    for (const double value : part) {
      const double code = (value - scale.bias) * inverse + scale.zero_point + 0.5;
      // The comparison is false for NaN, which has no integer.
      PutCode(code > 0 ? static_cast<int>(std::min(code, last_code)) : 0, form.bits, position++,
              row);
    }
  }
}

void Dequantize(const Quantization& form, const std::byte* row, absl::Span<float> values) {
  const Quantization::Layout layout = form.LayoutOf(std::ssize(values));
  for (int64_t block = 0; block < layout.blocks; ++block) {
    const BlockScale scale = LoadBlockScale(form, layout, row, block);
    int64_t position = block * layout.block_size;
    for (float& value : values.subspan(position, layout.block_size)) {
      const auto code = static_cast<float>(CodeAt(row, form.bits, position++));
      value = std::fma(code - scale.zero_point, scale.scale, scale.bias);
    }
  }
}

}  // namespace

Quantization::Layout Quantization::LayoutOf(int64_t width) const {
  Layout layout = {.block_size = block_size > 0 ? block_size : std::max<int64_t>(width, 1)};
  layout.blocks = CeilDiv(width, layout.block_size);
  layout.scales = RoundUp(CeilDiv(width * bits, 8), kRowAlignment);
  layout.offsets = layout.scales + layout.blocks * SizeOf(scale_type);
  size_t offset_size = SizeOf(scale_type);
  if (offset != Offset::kBias) offset_size = offset == Offset::kZeroPoint ? 1 : 0;
  layout.size = RoundUp(layout.offsets + layout.blocks * offset_size, kRowAlignment);
  return layout;
}

std::optional<RowFormat> RowFormat::Parse(std::string_view text) {
  const std::vector<std::string_view> parts = absl::StrSplit(text, '/');
  RowFormat format = TypeNamed(parts.back()).value_or(DType::kString);
  if (parts.size() == 4) {
    const auto* const offset = std::ranges::find(kOffsetNames, parts[2]);
    if (offset == kOffsetNames.end()) return std::nullopt;
    Quantization form = {.bits = parts[0] == "int4" ? 4 : 8,
                         .offset = static_cast<Offset>(offset - kOffsetNames.begin()),
                         .scale_type = format.element_type()};
    if (!absl::SimpleAtoi(parts[1], &form.block_size)) form.block_size = 0;
    format = RowFormat(form);
  }
  if (!format.IsValid() || format.ToString() != text) return std::nullopt;
  return format;
}

bool RowFormat::IsValid() const {
  if (!quantization_.has_value()) return type_ != DType::kString;
  const Quantization& form = *quantization_;
  return (form.bits == 4 || form.bits == 8) && form.block_size >= 0 &&
         form.block_size <= kLargestBlock && form.block_size % Quantization::kBlockUnit == 0 &&
         (form.scale_type == DType::kFloat32 || form.scale_type == DType::kFloat16);
}

DType RowFormat::value_type() const {
  return type_ == DType::kFloat16 || type_ == DType::kBfloat16 ? DType::kFloat32 : type_;
}

size_t RowFormat::RowSize(int64_t width) const {
  return quantization_.has_value() ? quantization_->LayoutOf(width).size : width * SizeOf(type_);
}

std::string RowFormat::ToString() const {
  if (!quantization_.has_value()) return std::string(NameOf(type_));
  const Quantization& form = *quantization_;
  return absl::StrCat("int", form.bits, "/",
                      form.block_size == 0 ? "row" : absl::StrCat(form.block_size), "/",
                      kOffsetNames[static_cast<int>(form.offset)], "/", NameOf(form.scale_type));
}

absl::StatusOr<std::optional<RowFormat>> ParseCompactFormat(std::string_view name) {
  if (name.empty()) return std::nullopt;
  if (name == "float16") return RowFormat(DType::kFloat16);
  if (name == "bfloat16") return RowFormat(DType::kBfloat16);
  if (name == "int8") return RowFormat(Quantization{.bits = 8});
  if (name == "int4") return RowFormat(Quantization{.bits = 4});
  return absl::InvalidArgumentError(
      absl::StrCat("rows can be quantised to float16, bfloat16, int8 or int4, not to '",
                   absl::CHexEscape(name), "'"));
}

void DecodeRow(const RowFormat& format, const std::byte* row, absl::Span<float> values) {
  if (const Quantization* form = format.quantization()) return Dequantize(*form, row, values);
  ConvertFloats(format.element_type(), row, DType::kFloat32, values.data(), values.size());
}

void EncodeRow(const RowFormat& format, absl::Span<const float> values, std::byte* row) {
  if (const Quantization* form = format.quantization()) return Quantize(*form, values, row);
  ConvertFloats(DType::kFloat32, values.data(), format.element_type(), row, values.size());
}

bool FitsFormat(const RowFormat& format, absl::Span<const float> values) {
  constexpr float kLargestFloat16 = 0x1.ffcp15F;
  constexpr float kLargestBfloat16 = 0x1.fep127F;
  const Quantization* const form = format.quantization();
  const DType type = form != nullptr ? form->scale_type : format.element_type();
  float limit = std::numeric_limits<float>::max();
  // A decoded value may lie half a step beyond the block's extremes.
  if (form != nullptr) limit /= 2;
  if (type == DType::kFloat16) limit = kLargestFloat16;
  if (type == DType::kBfloat16) limit = kLargestBfloat16;
  return std::ranges::all_of(values, [&](float value) {
    return std::abs(value) <= limit || (form == nullptr && !std::isfinite(value));
  });
}

}  // namespace larder
