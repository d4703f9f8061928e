#include "flow/io/batches/read_ahead.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "flow/io/batches/testing/samples.h"

namespace larder {
namespace {

// A source decodes this many rows at a time, even for batches of one.
constexpr int64_t kRows = 256;

std::unique_ptr<BatchSource> CountThen(const std::string& ending) {
  std::string text = "id\n";
  for (int64_t i = 0; i < kRows; ++i) absl::StrAppend(&text, i, "\n");
  return OpenFileSource(TempFolder().Write("in.csv", text + ending),
                        {.inputs = {Spec("id", DType::kInt64, {"batch"})}}, {.batch_size = 1})
      .value();
}

TEST(ReadAhead, AnnouncesExactlyTheNextTwoBatchesWhileTheCallerHoldsOne) {
  const std::unique_ptr<BatchSource> source = CountThen("");
  std::atomic<int64_t> announced = 0;
  ReadAhead ahead(*source, [&](const Batch& batch) {
    announced = batch.first_row;
    announced.notify_all();
  });
  for (int64_t row = 0; row < kRows; ++row) {
    ASSERT_EQ(ahead.Next().value().value_or(Batch{.first_row = -1}).first_row, row);
    const int64_t last = std::min(row + 2, kRows - 1);
    for (int64_t seen = announced; seen < last; seen = announced) announced.wait(seen);
    ASSERT_EQ(announced, last);
  }
  EXPECT_FALSE(ahead.Next().value().has_value());
}

TEST(ReadAhead, GivesAnErrorAfterTheBatchesBeforeIt) {
  const std::unique_ptr<BatchSource> source = CountThen("x\n");
  ReadAhead ahead(*source, [](const Batch&) {});
  for (int64_t row = 0; row < kRows; ++row) LARDER_ASSERT_OK(ahead.Next());
  EXPECT_THAT(ahead.Next().status(), StatusIs(absl::StatusCode::kInvalidArgument));
}

TEST(ReadAhead, StopsReadingWhenDropped) {
  const std::unique_ptr<BatchSource> source = CountThen("");
  LARDER_ASSERT_OK(ReadAhead(*source, [](const Batch&) {}).Next());
  EXPECT_LE(source->Next().value().value_or(Batch{.first_row = kRows}).first_row, 4);
}

}  // namespace
}  // namespace larder
