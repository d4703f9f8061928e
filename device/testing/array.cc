#include "device/testing/array.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "absl/strings/str_cat.h"

namespace larder {
namespace {

constexpr std::byte kFiller{0x5B};

bool IsSigned(DType type) { return NameOf(type).starts_with("int"); }
int BitsOf(DType type) { return type == DType::kBool ? 1 : 8 * static_cast<int>(SizeOf(type)); }

// Elements pass through the low bytes of a little-endian word.
ExactNumber Decode(DType type, uint64_t word) {
  switch (type) {
    case DType::kFloat16:
      return std::bit_cast<_Float16>(static_cast<uint16_t>(word));
    case DType::kBfloat16:
      return std::bit_cast<float>(static_cast<uint32_t>(word << 16));
    case DType::kFloat32:
      return std::bit_cast<float>(static_cast<uint32_t>(word));
    case DType::kFloat64:
      return std::bit_cast<double>(word);
    default:
      const int unused = 64 - BitsOf(type);
      if (IsSigned(type)) return static_cast<int64_t>(word << unused) >> unused;
      return word;
  }
}

uint64_t Encode(DType type, ExactNumber value) {
  switch (type) {
    case DType::kFloat16:
      return std::bit_cast<uint16_t>(static_cast<_Float16>(value));
    case DType::kBfloat16: {
      int exponent = 0;
      std::frexp(value, &exponent);
      const int last_place = std::max(exponent, -125) - 8;
      const ExactNumber rounded =
          std::ldexp(std::nearbyint(std::ldexp(value, -last_place)), last_place);
      return std::bit_cast<uint32_t>(static_cast<float>(rounded)) >> 16;
    }
    case DType::kFloat32:
      return std::bit_cast<uint32_t>(static_cast<float>(value));
    case DType::kFloat64:
      return std::bit_cast<uint64_t>(static_cast<double>(value));
    default:
      return value < 0 ? static_cast<int64_t>(value) : static_cast<uint64_t>(value);
  }
}

}  // namespace

ExactNumber RoundTo(DType type, ExactNumber value) { return Decode(type, Encode(type, value)); }

ExactNumber LowestOf(DType type) {
  return IsSigned(type) ? -std::ldexp(1.0L, BitsOf(type) - 1) : 0;
}

ExactNumber HighestOf(DType type) { return LowestOf(type) + std::ldexp(1.0L, BitsOf(type)) - 1; }

int64_t ElementCountOf(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

ExactNumbers AwkwardValues(DType type) {
  if (!IsFloatingPoint(type)) {
    const ExactNumber low = LowestOf(type);
    const ExactNumber high = HighestOf(type);
    ExactNumbers values = {0,  1,   -1,          2,   -2,      3,        7,   -7,
                           64, 300, 0x1p53L + 1, low, low + 1, high - 1, high};
    std::erase_if(values, [&](ExactNumber value) { return value < low || value > high; });
    return values;
  }
  ExactNumbers values = {std::numeric_limits<ExactNumber>::quiet_NaN()};
  for (const ExactNumber size :
       ExactNumbers{0,  1e-40, 1e-7, 0.3, 0.5, 1,          1.5,    2,      2.5,  3.7,
                    20, 80,    88.5, 200, 1e4, 0x1p23 + 1, 0x1p31, 0x1p63, 3e38, kInfinity}) {
    values.push_back(RoundTo(type, size));
    values.push_back(RoundTo(type, -size));
  }
  return values;
}

Array::Array(DType type, const Shape& shape, const Shape& strides)
    : layout_(TensorView::Contiguous(type, shape, nullptr)) {
  std::ranges::copy(strides, layout_.strides.begin());
  if (layout_.element_count() == 0) return;
  const auto element_size = static_cast<int64_t>(SizeOf(type));
  int64_t size = element_size;
  for (int axis = 0; axis < layout_.rank; ++axis) {
    const int64_t reach = (shape[axis] - 1) * strides[axis] * element_size;
    size += std::abs(reach);
    origin_ -= std::min<int64_t>(reach, 0);
  }
  bytes_.assign(size, kFiller);
}

Array Array::Contiguous(DType type, const Shape& shape) {
  const TensorView view = TensorView::Contiguous(type, shape, nullptr);
  return {type, shape, Shape(view.strides.begin(), view.strides.begin() + view.rank)};
}

TensorView Array::ViewAt(std::byte* start) const {
  TensorView view = layout_;
  view.data = start + origin_;
  return view;
}

std::vector<int64_t> Array::ElementOffsets() const {
  std::vector<int64_t> offsets = {origin_};
  for (int axis = 0; axis < layout_.rank; ++axis) {
    const int64_t step = layout_.strides[axis] * static_cast<int64_t>(SizeOf(type()));
    std::vector<int64_t> longer;
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < layout_.sizes[axis]; ++i) longer.push_back(offset + i * step);
    }
    offsets.swap(longer);
  }
  return offsets;
}

ExactNumbers Array::values() const {
  ExactNumbers values;
  for (const int64_t offset : ElementOffsets()) {
    uint64_t word = 0;
    std::memcpy(&word, &bytes_[offset], SizeOf(type()));
    values.push_back(Decode(type(), word));
  }
  return values;
}

Array& Array::Assign(const ExactNumbers& values) {
  size_t i = 0;
  for (const int64_t offset : ElementOffsets()) {
    const uint64_t word = Encode(type(), values[i++ % values.size()]);
    std::memcpy(&bytes_[offset], &word, SizeOf(type()));
  }
  return *this;
}

bool Array::HasUntouchedGaps() const {
  std::vector<std::byte> gaps = bytes_;
  for (const int64_t offset : ElementOffsets()) std::fill_n(&gaps[offset], SizeOf(type()), kFiller);
  return gaps == std::vector(gaps.size(), kFiller);
}

std::string Array::ToString() const {
  return absl::StrCat(NameOf(type()), ShapeToString(layout_.shape()), " with strides ",
                      ShapeToString({layout_.strides.data(), layout_.shape().size()}));
}

int64_t RandomOperands::Between(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(engine_() % static_cast<uint64_t>(high - low + 1));
}

Shape RandomOperands::AnyShape(int64_t rank, int64_t limit) {
  const std::vector<int64_t> sizes = {1,  1,  2,  3,  4,  5,  7,  8,   13,
                                      16, 17, 27, 32, 48, 64, 65, 200, 700};
  Shape shape(rank);
  do {
    for (int64_t& size : shape) size = rank > 4 ? Between(1, 4) : Pick(sizes);
  } while (ElementCountOf(shape) > limit);
  if (rank > 0 && OneIn(12)) shape[Between(0, rank - 1)] = 0;
  return shape;
}

Shape RandomOperands::AnyStrides(const Shape& shape, bool may_broadcast) {
  std::vector<size_t> axes(shape.size());
  std::iota(axes.rbegin(), axes.rend(), 0);
  const bool is_plain = OneIn(3);
  if (!is_plain && OneIn(2)) std::ranges::shuffle(axes, engine_);
  Shape strides(shape.size());
  int64_t stride = 1;
  for (const size_t axis : axes) {
    if (!is_plain && may_broadcast && OneIn(4)) continue;
    if (!is_plain && OneIn(4)) stride += Between(1, 3);
    strides[axis] = !is_plain && OneIn(6) ? -stride : stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

Array RandomOperands::AnyOutput(DType type, const Shape& shape) {
  return {type, shape, AnyStrides(shape, false)};
}

Array RandomOperands::AnyInput(DType type, const Shape& shape) {
  Array array(type, shape, AnyStrides(shape, true));
  array.Assign(SmallValues(type, ElementCountOf(shape)));
  return array;
}

ExactNumbers RandomOperands::SmallValues(DType type, int64_t count) {
  constexpr int64_t kSteps = 1 << 24;
  ExactNumbers values(count);
  for (ExactNumber& value : values) {
    value = IsFloatingPoint(type) ? static_cast<ExactNumber>(Between(-kSteps, kSteps)) / kSteps
                                  : Between(IsSigned(type) ? -9 : 0, type == DType::kBool ? 1 : 9);
  }
  return values;
}

}  // namespace larder
