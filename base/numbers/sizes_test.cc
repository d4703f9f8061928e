#include "base/numbers/sizes.h"

#include "base/testing/status_matchers.h"

namespace larder {
namespace {

TEST(Sizes, ParsesUnits) {
  EXPECT_THAT(ParseByteSize("0"), IsOkAndHolds(0));
  EXPECT_THAT(ParseByteSize("4KiB"), IsOkAndHolds(4096));
  EXPECT_THAT(ParseByteSize("4 kb"), IsOkAndHolds(4000));
  EXPECT_THAT(ParseByteSize("1.5G"), IsOkAndHolds(int64_t{3} << 29));
  EXPECT_THAT(ParseByteSize("9007199254740993"), IsOkAndHolds(9007199254740993));
}

TEST(Sizes, RefusesAnythingElse) {
  for (const char* text : {"", "G", "-1", "nan", "inf", "1e3", "0.1", "1X", "1GiBs", "99999999T"}) {
    EXPECT_THAT(ParseByteSize(text), StatusIs(absl::StatusCode::kInvalidArgument)) << text;
  }
}

TEST(Sizes, Formats) {
  EXPECT_EQ(FormatByteSize(1023), "1023 B");
  EXPECT_EQ(FormatByteSize((1 << 20) - 1), "1 MiB");
  EXPECT_EQ(FormatByteSize(int64_t{3} << 29), "1.5 GiB");
}

}  // namespace
}  // namespace larder
