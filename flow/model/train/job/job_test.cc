#include <algorithm>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/testing/status_matchers.h"
#include "flow/io/batches/testing/samples.h"
#include "flow/model/train/job/auc.h"
#include "flow/model/train/job/row_codec.h"
#include "flow/model/train/job/shuffle.h"

namespace larder {
namespace {

using ::testing::HasSubstr;

Signature Rich(bool has_end) {
  return {.inputs = {Spec("number", DType::kInt64, {"batch"}),
                     Spec("history", DType::kInt32, {"batch", "steps"}),
                     Spec("offsets", DType::kInt32, {has_end ? "bounds" : "batch"}),
                     Spec("ids", DType::kInt64, {"n"})},
          .bags = {{.offsets = 2, .values = 3, .has_end = has_end}}};
}

// Row r has r % 3 + 1 steps and r % 4 ids, all of them r.
std::string RichRows(int count) {
  std::string text = "number,history,ids\n";
  for (int row = 0; row < count; ++row) {
    const auto copies = [&](int times) {
      std::string list;
      while (times-- > 0) absl::StrAppend(&list, row, " ");
      return list;
    };
    absl::StrAppend(&text, row, ",", copies(row % 3 + 1), ",", copies(row % 4), "\n");
  }
  return text;
}

void ExpectRowsAreWhole(const Batch& batch, bool has_end) {
  const auto offsets = batch.inputs[2].values<int32_t>();
  const auto ids = batch.inputs[3].values<int64_t>();
  ASSERT_EQ(std::ssize(offsets), batch.rows + (has_end ? 1 : 0));
  for (int64_t i = 0; i < batch.rows; ++i) {
    const int64_t row = batch.inputs[0].values<int64_t>()[i];
    const int64_t end = i + 1 < std::ssize(offsets) ? offsets[i + 1] : std::ssize(ids);
    EXPECT_EQ(batch.RowInInput(i), row);
    EXPECT_EQ(int64_t{batch.places[i].number}, row + 2);
    EXPECT_EQ(batch.inputs[1].shape()[1], row % 3 + 1);
    EXPECT_EQ(std::ranges::count(batch.inputs[1].Rows(i, i + 1).values<int32_t>(), row),
              row % 3 + 1);
    EXPECT_EQ(end - offsets[i], row % 4);
    EXPECT_EQ(std::count(ids.begin() + offsets[i], ids.begin() + end, row), row % 4);
  }
}

struct Shuffled {
  std::vector<int64_t> order;
  int short_batches = 0;
};

Shuffled ShuffleRows(int count, const ShuffleOptions& options, int64_t epoch,
                     bool has_end = false) {
  constexpr int64_t kBatchSize = 8;
  const MemoryFile file(RichRows(count));
  const Signature signature = Rich(has_end);
  const auto source =
      Shuffle(OpenFileSource(file.path(), signature, {.batch_size = kBatchSize}).value(), signature,
              kBatchSize, options, epoch);
  Shuffled result;
  while (const std::optional<Batch> batch = source->Next().value()) {
    ExpectRowsAreWhole(*batch, has_end);
    EXPECT_LE(batch->rows, kBatchSize);
    result.short_batches += batch->rows < kBatchSize ? 1 : 0;
    result.order.insert(result.order.end(), batch->picked_rows.begin(), batch->picked_rows.end());
  }
  return result;
}

TEST(Shuffle, GivesEachRowOnceAndWholeWithAnyBuffer) {
  for (const int64_t bytes : {0, 500, 5000, 1 << 20}) {
    std::vector<int64_t> order = ShuffleRows(300, {.buffer_bytes = bytes}, 0, bytes == 500).order;
    std::ranges::sort(order);
    ASSERT_EQ(order.size(), 300U);
    for (int row = 0; row < 300; ++row) ASSERT_EQ(order[row], row);
  }
}

TEST(Shuffle, DependsOnSeedAndEpochAlone) {
  const std::vector<int64_t> order = ShuffleRows(100, {.seed = 1}, 0).order;
  EXPECT_EQ(ShuffleRows(100, {.seed = 1}, 0).order, order);
  EXPECT_NE(ShuffleRows(100, {.seed = 1}, 1).order, order);
  EXPECT_NE(ShuffleRows(100, {.seed = 1 + (uint64_t{1} << 32)}, 0).order, order);
}

TEST(Shuffle, ReadsNoFurtherAheadThanItsBufferHolds) {
  const Shuffled shuffled = ShuffleRows(2000, {.buffer_bytes = 10'000}, 0);
  int64_t furthest = 0;
  for (int64_t turn = 0; turn < 2000; ++turn)
    furthest = std::max(furthest, shuffled.order[turn] - turn);
  EXPECT_GT(furthest, 50);
  EXPECT_LT(furthest, 150);
  EXPECT_LE(shuffled.short_batches, 3);
}

TEST(RowCodec, RefusesInputsThatDoNotDivideIntoRows) {
  const auto split = [](int64_t history_rows, const std::vector<int32_t>& offsets) {
    std::vector<std::string> rows;
    return RowCodec(Rich(false))
        .Split({.inputs = {Tensor::Of<int64_t>({2}, {0, 1}),
                           Tensor::Of<int32_t>({history_rows, 2 / history_rows}, {0, 1}),
                           Tensor::Of<int32_t>({std::ssize(offsets)}, offsets),
                           Tensor::Of<int64_t>({2}, {5, 6})},
                .rows = 2},
               rows);
  };
  LARDER_EXPECT_OK(split(2, {0, 2}));
  EXPECT_THAT(split(1, {0, 2}).message(), HasSubstr("'history'"));
  for (const std::vector<int32_t>& offsets : {std::vector{0}, {0, 3}, {1, 0}, {-1, 0}})
    EXPECT_THAT(split(2, offsets),
                StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("'offsets'")));
}

TEST(Auc, IsTheShareOfPairsInOrder) {
  std::mt19937 random(1);
  std::vector<float> positives;
  std::vector<float> negatives;
  Auc exact;
  Auc coarse(256);
  for (int i = 0; i < 2000; ++i) {
    const bool positive = i % 3 == 0;
    const float score = static_cast<float>(random() % 500) / 100 - (positive ? 1 : 2);
    (positive ? positives : negatives).push_back(score);
    exact.Add(score, positive);
    coarse.Add(score, positive);
    EXPECT_TRUE(i > 0 || !exact.Area().has_value());
  }
  double in_order = 0;
  for (const float high : positives) {
    for (const float low : negatives) in_order += high > low ? 1 : high == low ? 0.5 : 0;
  }
  const double share = in_order / static_cast<double>(positives.size() * negatives.size());
  EXPECT_NEAR(exact.Area().value(), share, 1e-12);
  EXPECT_NEAR(coarse.Area().value(), share, 2e-3);
}

}  // namespace
}  // namespace larder
