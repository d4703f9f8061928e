// Row-wise Adagrad, weight decay, the scale for gradients and erasing rows, on each kind of device
// and cache.

#include <cmath>
#include <map>
#include <random>
#include <vector>

#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ps/embeddings.h"
#include "ps/store/rocksdb/rocksdb_tables.h"
#include "ps/testing/rig.h"

namespace larder::ps {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::Pointwise;

// Two empty tables. In keyed ones, unknown ids give zeros.
struct TwoTables {
  TwoTables(const Rig& rig, TableSchema schema) {
    RocksDbTablesOptions options;
    for (const char* name : {"a", "b"}) {
      schema.name = name;
      options.tables.push_back({schema});
    }
    const UnknownIds rule = {schema.keyed ? UnknownIds::Action::kZeros
                                          : UnknownIds::Action::kError};
    all = Embeddings::OpenToWrite(*rig.cache, OpenRocksDbTables(folder.path(), options).value(),
                                  {rule, rule})
              .value();
  }

  std::vector<float> Rows(size_t table, absl::Span<const int64_t> ids) const {
    std::vector<float> rows(ids.size() * all->table(table).schema().width);
    LARDER_EXPECT_OK(all->table(table).Lookup(ids, absl::MakeSpan(rows)));
    return rows;
  }

  const TempFolder folder;
  std::unique_ptr<Embeddings> all;
};

// FBGEMM's exact row-wise Adagrad with L2 decay, in the form in which FBGEMM states it.
void StepAsFbgemm(const Optimizer& optimizer, absl::Span<const double> gradient,
                  absl::Span<double> row, double& momentum) {
  double squares = 0;
  for (size_t i = 0; i < row.size(); ++i)
    squares += std::pow(gradient[i] + optimizer.weight_decay * row[i], 2);
  momentum += squares / static_cast<double>(row.size());
  const double multiplier = optimizer.learning_rate / (std::sqrt(momentum) + optimizer.epsilon);
  const double correction = 1 - multiplier * optimizer.weight_decay;
  for (size_t i = 0; i < row.size(); ++i) row[i] = correction * row[i] - multiplier * gradient[i];
}

TEST(RowWiseAdagrad, FollowsFbgemmWithTheSameBitsOnEveryDeviceAndCache) {
  constexpr int64_t kCount = 40;
  const std::vector<int64_t> every_id = IdRange(0, kCount);
  for (const auto& [width, decay] : {std::pair<int64_t, double>{16, 0}, {11, 0.1}}) {
    Optimizer optimizer = Optimizer::RowWiseAdagrad(0.05);
    optimizer.weight_decay = decay;
    std::vector<float> first_result;
    for (const char* device : {"cpu", "sim", "padded", "holder", "ascend"}) {
      for (const char* cache : {"0", "1500", "1MiB"}) {
        SCOPED_TRACE(::testing::Message() << width << " " << device << " " << cache);
        const Rig rig(device, cache);
        const TwoTables tables(rig, {.rows = kCount, .width = width, .state_width = 1});
        std::mt19937_64 random(1);
        const auto draw = [&](int64_t count) {
          std::vector<float> values(count);
          for (float& value : values) value = static_cast<float>(random() % 2001) / 1000 - 1;
          return values;
        };
        const std::vector<float> start = draw(kCount * width);
        LARDER_ASSERT_OK(tables.all->table(0).Assign(every_id, start));
        std::vector<double> expected(start.begin(), start.end());
        std::vector<double> momenta(kCount);
        for (int step = 0; step < 50; ++step) {
          std::vector<int64_t> ids(12);
          for (int64_t& id : ids) id = static_cast<int64_t>(random() % kCount);
          const std::vector<float> gradients = draw(std::ssize(ids) * width);
          LARDER_ASSERT_OK(tables.all->table(0).ApplyGradients(ids, gradients, optimizer));
          std::map<int64_t, std::vector<double>> sums;
          for (size_t i = 0; i < gradients.size(); ++i)
            sums.try_emplace(ids[i / width], width).first->second[i % width] += gradients[i];
          for (const auto& [id, sum] : sums)
            StepAsFbgemm(optimizer, sum, absl::MakeSpan(&expected[id * width], width), momenta[id]);
          if (step != 25) continue;
          LARDER_ASSERT_OK(tables.all->Checkpoint());
          LARDER_ASSERT_OK(tables.all->Restore());
        }
        const std::vector<float> result = tables.Rows(0, every_id);
        EXPECT_THAT(result, Pointwise(FloatNear(1e-5),
                                      std::vector<float>(expected.begin(), expected.end())));
        if (first_result.empty()) first_result = result;
        EXPECT_TRUE(result == first_result);
      }
    }
  }
}

TEST(WeightDecay, ChangesOnlyTheRowsThatHaveAGradient) {
  const Rig rig("cpu", "1MiB");
  const TwoTables tables(rig, {.rows = 2, .width = 1});
  LARDER_ASSERT_OK(tables.all->table(0).Assign({0, 1}, {8, 8}));
  Optimizer optimizer = Optimizer::Sgd(0.5);
  optimizer.weight_decay = 0.25;
  LARDER_ASSERT_OK(tables.all->table(0).ApplyGradients({1, 1}, {1, 3}, optimizer));
  EXPECT_THAT(tables.Rows(0, {0, 1}), ElementsAre(8, 5));
  optimizer.weight_decay = -1;
  EXPECT_THAT(optimizer.Validate(), StatusIs(absl::StatusCode::kInvalidArgument));
}

TEST(GradientScale, SeesTheNormOfAllSumsOnceAndLeavesTheCallersGradients) {
  for (const char* device : {"cpu", "sim", "holder"}) {
    const Rig rig(device, "1MiB");
    const TwoTables tables(rig, {.width = 1, .keyed = true});
    const std::vector<float> summed = {12};
    std::vector<double> norms;
    const GradientScale halve = [&](double norm) {
      norms.push_back(norm);
      return 0.5F;
    };
    LARDER_ASSERT_OK(tables.all->ApplyGradients(
        {{.table = 0, .ids = {1, 2, 1, 9}, .padding_id = 9, .values = {5, 4, -2, 100}},
         {.table = 1, .ids = {1}, .values = summed, .is_summed = true}},
        Optimizer::Sgd(1), halve));
    LARDER_ASSERT_OK(tables.all->ApplyGradients({}, Optimizer::Sgd(1), halve));
    EXPECT_THAT(norms, ElementsAre(::testing::DoubleEq(13), 0));
    EXPECT_THAT(tables.Rows(0, {1, 2}), ElementsAre(-1.5, -2));
    EXPECT_THAT(tables.Rows(1, {1}), ElementsAre(-6));
    EXPECT_THAT(summed, ElementsAre(12));
  }
}

// Squares of these gradients overflow float32. Clipping exists for just such steps.
TEST(GradientScale, SeesAFiniteNormForHugeGradients) {
  const Rig rig("cpu", "1MiB");
  const TwoTables tables(rig, {.width = 2, .keyed = true});
  LARDER_ASSERT_OK(
      tables.all->ApplyGradients({{.ids = {1}, .values = {3e30F, 4e30F}}}, Optimizer::Sgd(1),
                                 [](double norm) { return static_cast<float>(1 / norm); }));
  EXPECT_THAT(tables.Rows(0, {1}), Pointwise(FloatNear(1e-6), {-0.6F, -0.8F}));
}

TEST(Erase, RemovesARowAndItsStateFromEveryTierUntilARestore) {
  for (const char* cache : {"0", "100", "1MiB"}) {
    const Rig rig("sim", cache, "1MiB");
    const TwoTables tables(rig, {.width = 1, .keyed = true, .state_width = 1});
    const auto step = [&] {
      return tables.all->table(0).ApplyGradients({1, 2}, {-4, -4}, Optimizer::RowWiseAdagrad(1));
    };
    LARDER_ASSERT_OK(step());
    LARDER_ASSERT_OK(tables.all->Checkpoint());
    LARDER_ASSERT_OK(step());
    const float twice = tables.Rows(0, {1, 2})[1];
    LARDER_ASSERT_OK(tables.all->Erase(0, {1, 3}));
    LARDER_ASSERT_OK(tables.all->Reload(0));
    EXPECT_THAT(tables.Rows(0, {1, 2}), ElementsAre(0, twice));
    LARDER_ASSERT_OK(step());
    EXPECT_THAT(tables.Rows(0, {1}), ElementsAre(1));
    LARDER_ASSERT_OK(tables.all->Erase(0, {1, 2}));
    LARDER_ASSERT_OK(tables.all->Restore());
    EXPECT_THAT(tables.Rows(0, {1, 2}), ElementsAre(1, 1));
  }
  const Rig rig("cpu", "1MiB");
  EXPECT_THAT(TwoTables(rig, {.rows = 2, .width = 1}).all->Erase(0, {1}),
              StatusIs(absl::StatusCode::kInvalidArgument));
}

}  // namespace
}  // namespace larder::ps
