#include "ps/embeddings.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>
#include <thread>

#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ps/store/rocksdb/rocksdb_tables.h"
#include "ps/testing/map_store.h"
#include "ps/testing/rig.h"

namespace larder::ps {
namespace {

using ::absl::StatusCode;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;

absl::StatusOr<std::vector<float>> RowsOf(const EmbeddingTable& table,
                                          absl::Span<const int64_t> ids) {
  std::vector<float> rows(ids.size() * table.schema().width);
  LARDER_RETURN_IF_ERROR(table.Lookup(ids, absl::MakeSpan(rows)));
  return rows;
}

class EmbeddingsTest : public ::testing::TestWithParam<const char*> {
 protected:
  std::unique_ptr<Embeddings> Open(const std::vector<TableSchema>& schemas,
                                   UnknownIds unknown = {}) const {
    RocksDbTablesOptions options;
    for (const TableSchema& schema : schemas) options.tables.push_back({schema});
    return Embeddings::OpenToWrite(
               *rig_.cache, OpenRocksDbTables(folder_.PathOf(schemas[0].name), options).value(),
               std::vector(schemas.size(), unknown))
        .value();
  }

  const TempFolder folder_;
  const Rig rig_{GetParam(), "2KiB", "2KiB"};
};

INSTANTIATE_TEST_SUITE_P(Devices, EmbeddingsTest, ::testing::Values("cpu", "sim", "holder"),
                         [](const auto& info) { return info.param; });

// The figures are from PyTorch 2.10's SGD, Adagrad and SparseAdam, given the same steps.
TEST_P(EmbeddingsTest, OptimizesAsPyTorchDoes) {
  const std::vector<std::pair<Optimizer, std::vector<float>>> cases = {
      {Optimizer::Sgd(0.1), {0.8625, -2.6, 0.6, 3.075}},
      {Optimizer::Adagrad(0.1), {0.9083045, -1.9970143, 0.54453, 2.9970143}},
      {Optimizer::Adam(0.1), {0.8479847, -1.9480313, 0.614452, 2.9559505}}};
  for (const auto& [optimizer, expected] : cases) {
    const int64_t state = optimizer.StateWidth(2);
    const auto embeddings =
        Open({{.name = std::to_string(state), .rows = 2, .width = 2, .state_width = state}});
    EmbeddingTable& table = embeddings->table(0);
    LARDER_ASSERT_OK(table.Assign({1, 0, 1}, {9, 9, 1, -2, 0.5, 3}));
    LARDER_ASSERT_OK(table.ApplyGradients({0, 1, 0}, {1, 2, -3, 0.25, 0.5, -4}, optimizer));
    LARDER_ASSERT_OK(table.ApplyGradients({1}, {2, -1}, optimizer));
    LARDER_ASSERT_OK(table.ApplyGradients({0}, {-0.125, 8}, optimizer));
    EXPECT_THAT(RowsOf(table, {0, 1}), IsOkAndHolds(Pointwise(FloatNear(1e-6), expected)));
  }
}

TEST_P(EmbeddingsTest, RefusesBadCallsAndChangesNothing) {
  const auto embeddings = Open({{.name = "items", .rows = 3, .width = 1}});
  EmbeddingTable& table = embeddings->table(0);
  LARDER_ASSERT_OK(table.Assign({0, 1}, {5, 6}));
  const Optimizer sgd = Optimizer::Sgd(1);
  std::vector<float> two(2);
  const absl::Span<float> out(two);
  for (const absl::Status& status :
       {table.Lookup({0}, out), table.Assign({0}, {1, 2}), table.ApplyGradients({0}, {}, sgd),
        table.ApplyGradients({0, 1}, {1, NAN}, sgd),
        table.ApplyGradients({0}, {1}, Optimizer::Sgd(-1)),
        table.ApplyGradients({0}, {1}, Optimizer::Adam(1)), table.Pool({{0, 1}, {1, 1}}, out),
        table.Pool({{0, 1}, {0, 3}}, out), table.Pool({{0, 1}, {0, -1}}, out),
        table.Pool({{0, 1}, {}}, {}), table.Pool({{0, 1}, {0, 1}, Pooling::kSum, {1}}, out),
        table.Pool({{0, 1}, {0, 1}, Pooling::kMean, {1, 1}}, out)}) {
    EXPECT_THAT(status, StatusIs(StatusCode::kInvalidArgument, HasSubstr("table 'items'")));
  }
  for (const int64_t id : {int64_t{2}, int64_t{3}, int64_t{-1}, kNoRow}) {
    EXPECT_THAT(
        RowsOf(table, {0, id}),
        StatusIs(StatusCode::kNotFound, "table 'items': no row has the id " + std::to_string(id)));
  }
  EXPECT_THAT(table.ApplyGradients({0, 2}, {1, 1}, sgd), StatusIs(StatusCode::kNotFound));
  EXPECT_THAT(table.Assign({0, 3}, {1, 1}), StatusIs(StatusCode::kOutOfRange));
  EXPECT_THAT(embeddings->Restore(), StatusIs(StatusCode::kNotFound));
  EXPECT_THAT(RowsOf(table, {0, 1}), IsOkAndHolds(ElementsAre(5, 6)));
  EXPECT_EQ(table.steps(), 0);
}

TEST_P(EmbeddingsTest, OnlyReadsAReadOnlyStore) {
  const auto embeddings = Embeddings::OpenToRead(*rig_.cache, {{PatternStore(9, 1)}}).value();
  EXPECT_THAT(embeddings->table(0).Assign({0}, {1}), StatusIs(StatusCode::kFailedPrecondition));
  LARDER_EXPECT_OK(embeddings->Flush());
  EXPECT_THAT(embeddings->Checkpoint(), StatusIs(StatusCode::kUnimplemented));
  const auto writable = OpenRocksDbTables(folder_.path(), {.tables = {{}}}).value();
  EXPECT_THAT(Embeddings::OpenToRead(*rig_.cache, {{writable->tables()[0]}}),
              StatusIs(StatusCode::kInvalidArgument));
}

TEST_P(EmbeddingsTest, KeepsABlobWithNoTables) {
  const auto open = [&] {
    return Embeddings::OpenToWrite(*rig_.cache, OpenRocksDbTables(folder_.path(), {}).value())
        .value();
  };
  LARDER_ASSERT_OK(open()->Checkpoint("weights"));
  EXPECT_THAT(open()->Restore(), IsOkAndHolds("weights"));
}

TEST_P(EmbeddingsTest, InitializesFromTheSeedAndTheIdAlone) {
  const auto rows = [&](const char* name, uint64_t seed, absl::Span<const int64_t> ids) {
    return RowsOf(Open({{.name = name, .width = 500, .keyed = true}},
                       {UnknownIds::Action::kInitialize, seed, 2})
                      ->table(0),
                  ids)
        .value();
  };
  const std::vector<float> pair = rows("a", 1, {-7, 8});
  const std::vector<float> eight = rows("b", 1, {8});
  EXPECT_TRUE(std::equal(eight.begin(), eight.end(), pair.begin() + 500));
  EXPECT_FALSE(std::equal(eight.begin(), eight.end(), pair.begin()));
  EXPECT_NE(rows("c", 2, {8}), eight);
  EXPECT_NEAR(std::ranges::min(pair), -1.95, 0.05);
  EXPECT_NEAR(std::ranges::max(pair), 1.95, 0.05);
  EXPECT_NEAR(std::reduce(pair.begin(), pair.end()) / 1000, 0, 0.15);
}

TEST_P(EmbeddingsTest, WritesBackOnlyWhatChanged) {
  const auto embeddings =
      Open({{.name = "t", .width = 1, .keyed = true}}, {UnknownIds::Action::kZeros});
  EmbeddingTable& table = embeddings->table(0);
  LARDER_ASSERT_OK(table.Assign({1, 2}, {1, 2}));
  LARDER_ASSERT_OK(table.Assign({1}, {3}));
  EXPECT_EQ(table.stats().writebacks, 0);
  LARDER_ASSERT_OK(embeddings->Flush());
  for (int64_t step = 0; step < 3 * 98; ++step) {
    const int64_t id = 10 + step / 3 * 5;
    LARDER_ASSERT_OK(RowsOf(table, IdRange(id, id + 5)));
  }
  LARDER_ASSERT_OK(embeddings->Flush());
  EXPECT_GT(table.stats().evictions, 0);
  EXPECT_EQ(table.stats().writebacks, 2);
  EXPECT_EQ(table.stats().substitutes, 3 * 490);
}

TEST_P(EmbeddingsTest, LetsLookupsDisplaceChangedRows) {
  const auto embeddings =
      Open({{.name = "t", .width = 1, .keyed = true}}, {UnknownIds::Action::kZeros});
  EmbeddingTable& table = embeddings->table(0);
  LARDER_ASSERT_OK(table.Assign(IdRange(0, 400), std::vector<float>(400, 5)));
  for (int pass = 0; pass < 50; ++pass) LARDER_ASSERT_OK(RowsOf(table, IdRange(1000, 1015)));
  const int64_t hits = table.stats().device_hits;
  LARDER_ASSERT_OK(RowsOf(table, IdRange(1000, 1015)));
  EXPECT_EQ(table.stats().device_hits, hits + 15);
  EXPECT_THAT(RowsOf(table, IdRange(0, 400)), IsOkAndHolds(Each(5)));
}

TEST_P(EmbeddingsTest, LetsTheNamedRowLearnForUnknownIds) {
  const auto base = MapStore::Keyed(CountingRows(200));
  const auto embeddings =
      Embeddings::OpenToWrite(
          *rig_.cache,
          OpenRocksDbTables(folder_.path(), {.tables = {{base->schema(), base}}}).value(),
          {{.action = UnknownIds::Action::kRow, .substitute_id = 7}})
          .value();
  EmbeddingTable& table = embeddings->table(0);
  EXPECT_THAT(RowsOf(table, {kNoRow, 3, 500}), IsOkAndHolds(ElementsAre(7, 3, 7)));
  EXPECT_EQ(table.stats().lookups, 3);
  EXPECT_EQ(table.stats().substitutes, 2);
  LARDER_ASSERT_OK(
      table.ApplyGradients({500, 3, kNoRow, 7}, {-10, -1, -20, -40}, Optimizer::Sgd(1)));
  LARDER_ASSERT_OK(table.Assign({600}, {6}));
  for (int pass = 0; pass < 2; ++pass) {
    EXPECT_THAT(RowsOf(table, {500, 3, 7, 501, 600}), IsOkAndHolds(ElementsAre(77, 4, 77, 77, 6)));
    EXPECT_THAT(RowsOf(table, IdRange(200, 400)), IsOkAndHolds(Each(77)));
  }
  LARDER_ASSERT_OK(embeddings->Flush());
  EXPECT_EQ(table.stats().writebacks, 3);
}

// Every step adds one to all rows of a table, so they always equal its step count. The tables share
// slots, so each one's readers write back the other's rows.
TEST_P(EmbeddingsTest, ShowsThreadsOnlyWholeSteps) {
  const auto embeddings =
      Open({{.name = "a", .rows = 60, .width = 2}, {.name = "b", .rows = 60, .width = 2}},
           {UnknownIds::Action::kZeros});
  const std::vector<int64_t> all = IdRange(0, 60);
  std::atomic<int> writers = 2;
  {
    std::vector<std::jthread> threads;
    for (int i = 0; i < 4; ++i) {
      EmbeddingTable& table = embeddings->table(i % 2);
      threads.emplace_back([&, i] {
        for (int64_t round = 0; i < 2 ? round < 20 : writers > 0; ++round) {
          const std::vector<int64_t> some = IdRange(round * 7 % 40, round * 7 % 40 + 20);
          table.Prefetch(IdRange(round * 11 % 50, round * 11 % 50 + 10));
          const std::vector<float> rows = RowsOf(table, some).value();
          EXPECT_EQ(std::ranges::min(rows), std::ranges::max(rows));
          if (i >= 2) continue;
          LARDER_EXPECT_OK(
              table.ApplyGradients(all, std::vector<float>(120, -1), Optimizer::Sgd(1)));
        }
        if (i < 2) --writers;
      });
    }
    for (int round = 0; round == 0 || writers > 0; ++round) {
      LARDER_EXPECT_OK(round % 3 < 2 ? embeddings->Checkpoint() : embeddings->Restore().status());
      usleep(2000);
    }
  }
  for (const bool restored : {false, true}) {
    if (restored) {
      LARDER_ASSERT_OK(embeddings->Restore());
    }
    for (const size_t i : {0, 1}) {
      const EmbeddingTable& table = embeddings->table(i);
      EXPECT_THAT(RowsOf(table, all), IsOkAndHolds(Each(static_cast<float>(table.steps()))));
    }
  }
}

}  // namespace
}  // namespace larder::ps
