#include "device/row_format.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <random>
#include <vector>

#include "base/testing/status_matchers.h"

namespace larder {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::ElementsAreArray;
using Offset = Quantization::Offset;

std::vector<RowFormat> EveryQuantizedFormat() {
  std::vector<RowFormat> formats;
  for (const int bits : {4, 8}) {
    for (const int64_t block_size : {0, 16, 48}) {
      for (const Offset offset : {Offset::kCentered, Offset::kZeroPoint, Offset::kBias}) {
        for (const DType scale_type : {DType::kFloat32, DType::kFloat16})
          formats.emplace_back(Quantization{bits, block_size, offset, scale_type});
      }
    }
  }
  return formats;
}

std::vector<uint8_t> Encoded(const RowFormat& format, const std::vector<float>& values) {
  std::vector<uint8_t> row(format.RowSize(std::ssize(values)), 0xEE);
  EncodeRow(format, values, reinterpret_cast<std::byte*>(row.data()));
  return row;
}

std::vector<float> Decoded(const RowFormat& format, const std::vector<uint8_t>& row, size_t width) {
  std::vector<float> values(width);
  DecodeRow(format, reinterpret_cast<const std::byte*>(row.data()), absl::MakeSpan(values));
  return values;
}

TEST(RowFormat, TakesLittleMoreThanItsCodes) {
  EXPECT_EQ(ParseCompactFormat("int8").value()->RowSize(64), 72);
  EXPECT_EQ(ParseCompactFormat("int4").value()->RowSize(64), 40);
  EXPECT_EQ(ParseCompactFormat("bfloat16").value()->RowSize(64), 128);
  EXPECT_EQ(RowFormat::Parse("int4/32/centered/float16")->RowSize(64), 36);
  EXPECT_EQ(RowFormat::Parse("int4/row/zero_point/float32")->RowSize(64), 40);
  EXPECT_EQ(ParseCompactFormat("").value(), std::nullopt);
  EXPECT_THAT(ParseCompactFormat("int2"), StatusIs(absl::StatusCode::kInvalidArgument));
}

// Stores hold these bytes, so they must never change.
TEST(RowFormat, KeepsItsLayouts) {
  const auto expect_bytes = [](const char* name, const std::vector<float>& values,
                               const std::vector<uint8_t>& bytes) {
    SCOPED_TRACE(name);
    const RowFormat format = RowFormat::Parse(name).value();
    EXPECT_THAT(Encoded(format, values), ElementsAreArray(bytes));
    EXPECT_THAT(Decoded(format, bytes, values.size()), ElementsAreArray(values));
  };
  expect_bytes("int8/row/bias/float32", {-2, 508, 4}, {0, 255, 3, 0, 0, 0, 0, 0x40, 0, 0, 0, 0xC0});
  expect_bytes("int4/row/bias/float16", {1, 16, 3}, {0xF0, 0x02, 0, 0, 0, 0x3C, 0, 0x3C});
  expect_bytes("int4/row/zero_point/float16", {-6, 24, 0}, {0xF0, 0x03, 0, 0, 0, 0x40, 3, 0});
  expect_bytes("int8/row/centered/float32", {-127, 1}, {1, 129, 0, 0, 0, 0, 0x80, 0x3F});
  std::vector<float> two_blocks(17, 7);
  two_blocks.back() = -14;
  expect_bytes("int4/16/centered/float16", two_blocks,
               {0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 1, 0, 0, 0, 0, 0x3C, 0, 0x40});
  expect_bytes("bfloat16", {1, -2}, {0x80, 0x3F, 0, 0xC0});
}

TEST(RowFormat, IsNamedInOneWayOnly) {
  std::vector<RowFormat> formats = EveryQuantizedFormat();
  formats.insert(formats.end(), {DType::kFloat32, DType::kBfloat16, DType::kInt8, DType::kBool});
  for (const RowFormat& format : formats) EXPECT_EQ(RowFormat::Parse(format.ToString()), format);
  for (const char* name : {"", "string", "int4", "int2/row/bias/float32", "int8/0/bias/float32",
                           "int8/10/bias/float32", "int8/-16/bias/float32", "int8/row/bias/int8",
                           "int8/row/other/float32", "int8/float32"}) {
    EXPECT_EQ(RowFormat::Parse(name), std::nullopt) << name;
  }
}

TEST(RowFormat, MovesNoValueByMuchMoreThanHalfAStep) {
  std::mt19937 random(5);
  for (const RowFormat& format : EveryQuantizedFormat()) {
    for (const size_t width : {1, 7, 16, 33, 100}) {
      const float size = std::ldexp(1.0F, static_cast<int>(random() % 12) - 4);
      std::uniform_real_distribution<float> draw(random() % 2 == 0 ? -size : size / 2, size);
      std::vector<float> values(width);
      std::ranges::generate(values, [&] { return draw(random); });
      const std::vector<float> decoded = Decoded(format, Encoded(format, values), width);
      const Quantization& form = *format.quantization();
      // A float16 scale is off by up to 2^-11, which the last code multiplies.
      const float bound = size / static_cast<float>(form.center() - 1) / 2 + size / 1000;
      for (size_t i = 0; i < width; ++i)
        ASSERT_NEAR(decoded[i], values[i], bound) << format.ToString();
    }
  }
}

TEST(RowFormat, KeepsZerosExactAndDecodesZeroBytesAsZeros) {
  for (const RowFormat& format : EveryQuantizedFormat()) {
    EXPECT_THAT(Decoded(format, Encoded(format, std::vector<float>(20)), 20), Each(0));
    EXPECT_THAT(Decoded(format, std::vector<uint8_t>(format.RowSize(20)), 20), Each(0));
  }
}

TEST(RowFormat, KnowsWhichValuesItCannotHold) {
  constexpr float kLargest = std::numeric_limits<float>::max();
  const RowFormat int8 = *ParseCompactFormat("int8").value();
  EXPECT_TRUE(FitsFormat(DType::kFloat16, {65504, NAN, -INFINITY}));
  EXPECT_FALSE(FitsFormat(DType::kFloat16, {1, 70000}));
  EXPECT_FALSE(FitsFormat(DType::kBfloat16, {kLargest}));
  EXPECT_FALSE(FitsFormat(int8, {1, NAN}));
  EXPECT_FALSE(FitsFormat(int8, {INFINITY}));
  EXPECT_FALSE(FitsFormat(*RowFormat::Parse("int4/row/bias/float16"), {70000}));
  const std::vector<float> far_apart = {-kLargest / 2, kLargest / 2};
  ASSERT_TRUE(FitsFormat(int8, far_apart));
  EXPECT_THAT(Decoded(int8, Encoded(int8, far_apart), 2),
              ElementsAre(far_apart[0], ::testing::FloatEq(far_apart[1])));
}

}  // namespace
}  // namespace larder
