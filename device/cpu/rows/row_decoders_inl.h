// A decoder turns a few vectors' worth of columns of a stored row into floats, for the pooling
// loop. There is a decoder for each kind of RowFormat that can be pooled. ColumnsFrom works out,
// once for a bag, where the columns lie in a row, and Decode then reads them from each row.
//
// Highway includes this file once for each instruction set, which is why its include guard toggles.

#if defined(LARDER_DEVICE_CPU_ROWS_ROW_DECODERS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LARDER_DEVICE_CPU_ROWS_ROW_DECODERS_INL_H_
#undef LARDER_DEVICE_CPU_ROWS_ROW_DECODERS_INL_H_
#else
#define LARDER_DEVICE_CPU_ROWS_ROW_DECODERS_INL_H_
#endif

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "device/cpu/simd_inl.h"
#include "device/row_format.h"

HWY_BEFORE_NAMESPACE();
namespace larder::HWY_NAMESPACE {

using HalfwordTag = hn::Rebind<uint16_t, FloatTag>;

// A row may lie at any address, but Highway's partial load wants its lanes aligned.
template <typename Tag, typename Lane>
HWY_INLINE hn::Vec<Tag> LoadLanes(Tag tag, const Lane* from, int64_t count) {
  if (count >= kLanes) return hn::LoadU(tag, from);
  if (reinterpret_cast<uintptr_t>(from) % sizeof(Lane) == 0) return hn::LoadN(tag, from, count);
  Lane lanes[kLanes] = {};
  std::memcpy(lanes, static_cast<const void*>(from), count * sizeof(Lane));
  return hn::LoadU(tag, lanes);
}

HWY_INLINE Floats LoadElements(const float* from, int64_t count) {
  return LoadLanes(kFloats, from, count);
}

HWY_INLINE Floats LoadElements(const hwy::float16_t* from, int64_t count) {
  return WidenFloat16(LoadLanes(HalfwordTag(), reinterpret_cast<const uint16_t*>(from), count));
}

HWY_INLINE Floats LoadElements(const hwy::bfloat16_t* from, int64_t count) {
  const auto bits = LoadLanes(HalfwordTag(), reinterpret_cast<const uint16_t*>(from), count);
  const auto words = hn::PromoteTo(hn::RebindToUnsigned<FloatTag>(), bits);
  return hn::BitCast(kFloats, hn::ShiftLeft<16>(words));
}

// The first of some vectors' columns, and the block of each vector.
template <int kVectors>
struct Columns {
  int64_t first = 0;
  int64_t blocks[kVectors] = {};
};

template <typename Element>
class FloatDecoder {
 public:
  FloatDecoder(const RowFormat& /*format*/, int64_t /*width*/) {}

  template <int kVectors>
  HWY_INLINE Columns<kVectors> ColumnsFrom(int64_t column) const {
    return {.first = column};
  }

  // Calls `use` with the number of each vector, which has `count` columns, and with two factors
  // whose product is the vector's values times `weight`.
  template <int kVectors, typename Use>
  HWY_INLINE void Decode(const std::byte* row, const Columns<kVectors>& columns, int64_t count,
                         Floats weight, const Use& use) const {
    const auto* first = reinterpret_cast<const Element*>(row) + columns.first;
    LARDER_UNROLL
    for (int v = 0; v < kVectors; ++v) use(v, LoadElements(first + v * kLanes, count), weight);
  }
};

// `kHasBlocks` says whether a row has several scales.
template <int kBits, bool kHasBlocks>
class QuantizedDecoder {
 public:
  static_assert(Quantization::kBlockUnit % kLanes == 0);

  QuantizedDecoder(const RowFormat& format, int64_t width)
      : form_(*format.quantization()), layout_(form_.LayoutOf(width)) {}

  template <int kVectors>
  HWY_INLINE Columns<kVectors> ColumnsFrom(int64_t column) const {
    Columns<kVectors> columns = {.first = column};
    if constexpr (kHasBlocks) {
      for (int v = 0; v < kVectors; ++v)
        columns.blocks[v] = (column + v * kLanes) / layout_.block_size;
    }
    return columns;
  }

  template <int kVectors, typename Use>
  HWY_INLINE void Decode(const std::byte* row, const Columns<kVectors>& columns, int64_t count,
                         Floats weight, const Use& use) const {
    if (form_.offset == Quantization::Offset::kBias) {
      DecodeWith<true>(row, columns, count, weight, use);
    } else {
      DecodeWith<false>(row, columns, count, weight, use);
    }
  }

 private:
  using ByteTag = hn::Rebind<uint8_t, FloatTag>;
  using WordTag = hn::RebindToSigned<FloatTag>;

  template <bool kHasBias, int kVectors, typename Use>
  HWY_INLINE void DecodeWith(const std::byte* row, const Columns<kVectors>& columns, int64_t count,
                             Floats weight, const Use& use) const {
    const auto* codes = reinterpret_cast<const uint8_t*>(row) + (columns.first >> (kBits == 4));
    Floats scale = Splat(0);
    Floats bias = Splat(0);
    auto zero_point = hn::Zero(WordTag());
    LARDER_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const int64_t block = kHasBlocks ? columns.blocks[v] : 0;
      if (v == 0 || (kHasBlocks && block != columns.blocks[v - 1])) {
        scale = SplatNumber(row + layout_.scales, block);
        if constexpr (kHasBias) {
          bias = SplatNumber(row + layout_.offsets, block);
        } else {
          zero_point = hn::Set(WordTag(), ZeroPointOf(row, block));
        }
      }
      const auto words = hn::PromoteTo(WordTag(), LoadCodes(codes + v * kLanes * kBits / 8, count));
      if constexpr (kHasBias) {
        use(v, hn::MulAdd(hn::ConvertTo(kFloats, words), scale, bias), weight);
      } else {
        use(v, hn::ConvertTo(kFloats, hn::Sub(words, zero_point)), hn::Mul(scale, weight));
      }
    }
  }

  // Returns a byte for each code.
  static HWY_INLINE hn::Vec<ByteTag> LoadCodes(const uint8_t* codes, int64_t count) {
    const ByteTag tag;
    if constexpr (kBits == 8) return LoadLanes(tag, codes, count);
    const auto pairs = count >= kLanes
                           ? hn::ResizeBitCast(tag, hn::LoadU(hn::Half<ByteTag>(), codes))
                           : hn::LoadN(tag, codes, (count + 1) / 2);
    return hn::InterleaveLower(tag, hn::And(pairs, hn::Set(tag, 0xF)), hn::ShiftRight<4>(pairs));
  }

  // Returns a scale or a bias in every lane.
  HWY_INLINE Floats SplatNumber(const std::byte* numbers, int64_t block) const {
    if (form_.scale_type == DType::kFloat16) {
      uint16_t bits = 0;
      std::memcpy(&bits, numbers + block * sizeof(bits), sizeof(bits));
      return WidenFloat16(hn::Set(HalfwordTag(), bits));
    }
    float number = 0;
    std::memcpy(&number, numbers + block * sizeof(number), sizeof(number));
    return Splat(number);
  }

  HWY_INLINE int ZeroPointOf(const std::byte* row, int64_t block) const {
    return form_.offset == Quantization::Offset::kCentered
               ? 1 << (kBits - 1)
               : CodeAt(row + layout_.offsets, 8, block);
  }

  Quantization form_;
  Quantization::Layout layout_;
};

}  // namespace larder::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LARDER_DEVICE_CPU_ROWS_ROW_DECODERS_INL_H_
