#include "flow/io/formats/number.h"

#include <bit>
#include <cmath>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>

#include "base/testing/status_matchers.h"
#include "flow/io/formats/number_text.h"

namespace larder {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// The number as Larder prints it, or why it is refused.
std::string Reprint(const NumberParser& parser, std::string_view text, DType type) {
  uint64_t element = 0;
  std::string out(parser.Parse(text, type, &element));
  if (out.empty()) AppendNumber(type, &element, out);
  return out;
}

std::string Reprint(std::string_view text, DType type = DType::kInt64) {
  return Reprint({}, text, type);
}

TEST(NumberParser, ReadsIntegersHoweverTheyAreWritten) {
  for (const char* text : {"12", " +12 ", "012", "12.", "12.0", "12,00", "12.000", "1.2e1",
                           "120e-1", "12e0", "1.200000000000000000e+01"}) {
    EXPECT_EQ(Reprint(text), "12") << text;
  }
  EXPECT_EQ(Reprint("-3.0"), "-3");
  EXPECT_EQ(Reprint("1e+05"), "100000");
}

TEST(NumberParser, KeepsEveryBitOfAnId) {
  EXPECT_EQ(Reprint(" 9223372036854775807"), "9223372036854775807");
  EXPECT_EQ(Reprint(" -9223372036854775808"), "-9223372036854775808");
  EXPECT_EQ(Reprint("18446744073709551615", DType::kUint64), "18446744073709551615");
  EXPECT_EQ(Reprint("9007199254740991.0"), "9007199254740991");
  EXPECT_THAT(Reprint("9007199254740992.0"), HasSubstr("may have been rounded"));
  EXPECT_THAT(Reprint("1.23457E+11"), HasSubstr("lost its last digits"));
  EXPECT_THAT(Reprint("1e+06"), HasSubstr("lost its last digits"));
}

TEST(NumberParser, TakesKeysOfEitherSignedness) {
  const NumberParser parser;
  int64_t key = 0;
  EXPECT_EQ(parser.ParseKey("18446744073709551614", &key), "");
  EXPECT_EQ(key, -2);
  EXPECT_EQ(parser.ParseKey("-3", &key), "");
  EXPECT_EQ(key, -3);
  EXPECT_EQ(parser.ParseKey("18446744073709551616", &key), "is out of range");
  EXPECT_EQ(parser.ParseKey("-9223372036854775809", &key), "is out of range");
  EXPECT_THAT(parser.ParseKey("9223372036854775808.0", &key), HasSubstr("may have been rounded"));
}

TEST(NumberParser, DropsThousandsSeparatorsThatCanBeNothingElse) {
  for (const char* text : {"-6,102.5", "-6.102,5", "-6'102.5", "-6\u00A0102,5", "\u22126102.5"}) {
    EXPECT_EQ(Reprint(text, DType::kFloat32), "-6102.5") << text;
  }
  for (const char* text : {"1,234,567.00", "1,234,567", "1.234.567", "1\u2019234\u2019567"}) {
    EXPECT_EQ(Reprint(text), "1234567") << text;
    EXPECT_EQ(Reprint(text, DType::kFloat32), "1234567") << text;
  }
}

TEST(NumberParser, RefusesWhatIsNotTheType) {
  EXPECT_EQ(Reprint("12.5"), "is not a whole number");
  EXPECT_EQ(Reprint("9223372036854775808"), "is out of range");
  EXPECT_EQ(Reprint("99999999999999999999"), "is out of range");
  EXPECT_EQ(Reprint("128", DType::kInt8), "is out of range");
  EXPECT_EQ(Reprint("2", DType::kBool), "is out of range");
  EXPECT_EQ(Reprint("1e39", DType::kFloat32), "is out of range");
  EXPECT_EQ(Reprint("70000", DType::kFloat16), "is out of range");
  for (const DType type : {DType::kInt64, DType::kFloat32}) {
    for (const char* text :
         {" ", "NA", "-", "+-1", "1 2", "0x10", "1,23.5", "1,234,56", "--1", "1e", "true"}) {
      EXPECT_EQ(Reprint(text, type), "is not a number") << text;
    }
  }
}

TEST(NumberParser, ReadsFloatsAndBooleans) {
  EXPECT_EQ(Reprint("+.5", DType::kFloat32), "0.5");
  EXPECT_EQ(Reprint("-1,5e2", DType::kFloat32), "-150");
  EXPECT_EQ(Reprint("1e-60", DType::kFloat32), "0");
  EXPECT_EQ(Reprint("-inf", DType::kFloat32), "-inf");
  EXPECT_EQ(Reprint("0.1", DType::kFloat64), "0.1");
  EXPECT_EQ(Reprint("0.1", DType::kFloat16), "0.099975586");
  EXPECT_EQ(Reprint("0.1", DType::kBfloat16), "0.100097656");
  EXPECT_EQ(Reprint("TRUE", DType::kBool), "1");
}

TEST(NumberParser, RefusesANumberWithTwoReadingsUnlessItKnowsTheMark) {
  for (const DType type : {DType::kInt64, DType::kFloat32, DType::kFloat64}) {
    for (const char* text : {"1,000", "-12,345", "999.000", "+1.000"})
      EXPECT_EQ(Reprint({.trusts_point = false}, text, type), NumberParser::kTwoReadings) << text;
    EXPECT_EQ(Reprint({}, "1,000", type), NumberParser::kTwoReadings);
    EXPECT_EQ(Reprint({}, "1.000", type), "1");
    EXPECT_EQ(Reprint({.decimal = '.'}, "1,000", type), "1000");
    EXPECT_EQ(Reprint({.decimal = '.', .trusts_point = false}, "1.000", type), "1");
    EXPECT_EQ(Reprint({.decimal = ','}, "1,000", type), "1");
    EXPECT_EQ(Reprint({.decimal = ','}, "1.000", type), "1000");
    EXPECT_THAT(Reprint({.decimal = ','}, "1.0", type), HasSubstr("--decimal"));
    EXPECT_THAT(Reprint({.decimal = '.'}, "1,0", type), HasSubstr("--decimal"));
  }
  for (const char* text : {"0,125", "0.125", "1234,125", "1,125e0", "1,1250"})
    EXPECT_THAT(Reprint({.trusts_point = false}, text, DType::kFloat32),
                ::testing::EndsWith(".125"))
        << text;
}

TEST(AppendNumber, PrintsFloatsThatReadBackExactly) {
  std::mt19937 random(1);
  const NumberParser parser;
  for (int i = 0; i < 20'000; ++i) {
    const auto bits = static_cast<uint32_t>(random());
    if (std::isnan(std::bit_cast<float>(bits))) continue;
    std::string text;
    AppendNumber(DType::kFloat32, &bits, text);
    uint32_t read = 0;
    ASSERT_EQ(parser.Parse(text, DType::kFloat32, &read), "") << text;
    ASSERT_EQ(read, bits) << text;
  }
}

template <typename T>
absl::StatusOr<Tensor> Convert(T value, DType type) {
  return ConvertWithoutLoss(Tensor::Of<T>({2, 1}, {T{1}, value}), type, /*first_row=*/10);
}

TEST(ConvertWithoutLoss, ConvertsWhatFits) {
  EXPECT_THAT(Convert<int32_t>(-5, DType::kInt64)->values<int64_t>(), ElementsAre(1, -5));
  EXPECT_THAT(Convert<int64_t>(255, DType::kUint8)->values<uint8_t>(), ElementsAre(1, 255));
  EXPECT_THAT(Convert<double>(0.1, DType::kFloat32)->values<float>(), ElementsAre(1, 0.1F));
}

TEST(ConvertWithoutLoss, NamesTheRowThatWouldChange) {
  const auto refused = StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("row 11:"));
  EXPECT_THAT(Convert<double>(1e300, DType::kFloat32), refused);
  EXPECT_THAT(Convert<float>(0.1F, DType::kFloat16), refused);
  EXPECT_THAT(Convert<int64_t>(int64_t{1} << 31, DType::kInt32), refused);
  EXPECT_THAT(Convert<int32_t>(-1, DType::kUint64), refused);
}

TEST(ConvertWithoutLoss, MixesIntegersFloatsAndBooleansWhenExact) {
  EXPECT_THAT(Convert<float>(0x1p24 - 1, DType::kInt64)->values<int64_t>(),
              ElementsAre(1, (1 << 24) - 1));
  EXPECT_THAT(Convert<double>(1 - 0x1p53, DType::kInt64)->values<int64_t>(),
              ElementsAre(1, 1 - (int64_t{1} << 53)));
  EXPECT_THAT(Convert<int64_t>(1 << 30, DType::kFloat32)->values<float>(), ElementsAre(1, 0x1p30));
  EXPECT_THAT(Convert<bool>(false, DType::kFloat32)->values<float>(), ElementsAre(1, 0));
  EXPECT_THAT(Convert<uint8_t>(0, DType::kBool)->values<bool>(), ElementsAre(true, false));
}

TEST(ConvertWithoutLoss, TrustsNoFloatThatMayHaveBeenRounded) {
  const auto refused = [](const char* cause) {
    return StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr(cause));
  };
  EXPECT_THAT(Convert<float>(0x1p24, DType::kInt64), refused("16777216 cannot be read as int64"));
  EXPECT_THAT(Convert<double>(-0x1p53, DType::kInt64), refused("may have been rounded"));
  LARDER_EXPECT_OK(ConvertWithoutLoss(*Convert<float>(2047, DType::kFloat16), DType::kInt64));
  EXPECT_THAT(ConvertWithoutLoss(*Convert<float>(2048, DType::kFloat16), DType::kInt64),
              refused("may have been rounded"));
  EXPECT_THAT(Convert<double>(2.5, DType::kInt64), refused("not a whole number"));
  EXPECT_THAT(Convert<double>(NAN, DType::kInt64), refused("not a whole number"));
  EXPECT_THAT(Convert<int64_t>((1 << 24) + 1, DType::kFloat32), refused("would be rounded"));
  EXPECT_THAT(Convert<uint8_t>(2, DType::kBool), refused("cannot hold it"));
}

}  // namespace
}  // namespace larder
