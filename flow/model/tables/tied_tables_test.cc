// Tables that are also multiplied whole, by themselves or as an exporter's copy.

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <numeric>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/testing/status_matchers.h"
#include "flow/model/import_tables.h"
#include "flow/model/testing/model_fixture.h"
#include "ps/store/rocksdb/backend.h"
#include "ps/store/update.h"

namespace larder {
namespace {

class TiedTables : public ModelFixture {
 protected:
  static constexpr int64_t kRows = 1100;
  static constexpr std::string_view kOwnRows = "Gemm<transB = 1>(query, items)";
  static constexpr std::string_view kCopy = "MatMul(query, copy)";

  // Row i is (i, 1).
  static Tensor Items() {
    std::vector<float> values;
    for (int64_t i = 0; i < kRows; ++i) values.insert(values.end(), {static_cast<float>(i), 1});
    return Tensor::Of<float>({kRows, 2}, values);
  }

  static Tensor Transposed(int64_t begin = 0, int64_t end = kRows) {
    std::vector<float> values(2 * (end - begin), 1);
    std::iota(values.begin(), values.begin() + (end - begin), static_cast<float>(begin));
    return Tensor::Of<float>({2, end - begin}, values);
  }

  // The model gives the row of an id, and that row's product with all rows or the best of those.
  void WriteTied(std::string_view product, bool top_k, Tensor copy = Transposed()) {
    path_ = Write(absl::StrCat("m (int64[N] id) => (query, y) <int64[1] k = {1}> {",
                               "  query = Gather(items, id)  scores = ", product,
                               top_k ? "  y, at = TopK(scores, k) }" : "  y = Identity(scores) }"),
                  {{"items", Items()}, {"copy", std::move(copy)}});
  }

  // Sets row 7 to (value, 0).
  void Update(float value) const { UpdateTo({value, 0}); }

  void UpdateTo(std::vector<float> row) const {
    const auto upserts = [&](ps::RowStore::Visit visit) {
      return visit({ps::RowRef{7, reinterpret_cast<std::byte*>(row.data())}});
    };
    LARDER_ASSERT_OK(ps::Update(*store_, {.parent = store_->List().value().back().number,
                                          .tables = {{.table = "items", .upserts = upserts}}}));
  }

  absl::StatusOr<std::shared_ptr<const Model>> Load(RuntimeOptions options = {},
                                                    bool optimize = true) {
    options.store = store_;
    options.cache_dir = folder_.PathOf("cache");
    return NewRuntime(std::move(options))
        ->Load(path_, {.optimize = optimize, .follow_updates = true});
  }

  // The first element of row 7, and that row's best score.
  static std::vector<float> Score(const Model& model) {
    const std::vector<Tensor> outputs = model.Run({Tensor::Of<int64_t>({1}, {7})}).value();
    return {FloatsOf(outputs[0])[0], std::ranges::max(FloatsOf(outputs[1]))};
  }

  static constexpr float kFirstBest = 7 * (kRows - 1) + 1;

  std::string path_;
  const std::shared_ptr<const ps::Store> store_ =
      std::make_shared<ps::Store>(ps::Store::Open("rocksdb:" + folder_.PathOf("store"),
                                                  {ps::RocksDbBackend()}, {.create = true})
                                      .value());
};

TEST_F(TiedTables, AnUpdateReachesTheLookupsAndTheProduct) {
  for (const std::string_view product : {kOwnRows, kCopy}) {
    for (const bool top_k : {false, true}) {
      SCOPED_TRACE(absl::StrCat(product, top_k ? " and top-k" : ""));
      WriteTied(product, top_k);
      LARDER_ASSERT_OK(ImportTables(path_, *store_));
      const std::vector<std::shared_ptr<const Model>> models = {
          Load().value(), Load({}, /*optimize=*/false).value(),
          Load({.device_cache = CacheSize::Bytes(0), .warn = [](std::string_view) {}}).value(),
          Load({.device = "sim:0"}).value()};
      for (const auto& model : models)
        EXPECT_THAT(Score(*model), testing::ElementsAre(7, kFirstBest));
      Update(2000);
      for (const auto& model : models) {
        EXPECT_THAT(model->Refresh(), IsOkAndHolds(true));
        EXPECT_THAT(Score(*model), testing::ElementsAre(2000, 4e6));
        EXPECT_TRUE(model->Tables()[0].read_whole);
        EXPECT_THAT(model->DescribeProgram(), testing::Not(testing::HasSubstr("copy[")));
      }
      EXPECT_THAT(Score(*Load().value()), testing::ElementsAre(2000, 4e6));
    }
  }
}

// The search of a table of this size starts from a quantised copy, which must not outlive an
// update.
TEST_F(TiedTables, AnUpdateReachesTheSearchOfALargeTable) {
  constexpr int64_t kWidth = 64;
  path_ = Write(absl::StrCat("m (int64[N] id) => (at) <int64[1] k = {1}> {",
                             "  query = Gather(items, id)  scores = ", kOwnRows,
                             "  y, at = TopK(scores, k) }"),
                {{"items", RandomFloats({5000, kWidth}, 1)}});
  LARDER_ASSERT_OK(ImportTables(path_, *store_));
  const auto model = Load().value();
  const auto nearest_to = [&](int64_t id) {
    return model->Run({Tensor::Of<int64_t>({1}, {id})}).value()[0].values<int64_t>()[0];
  };
  EXPECT_NE(nearest_to(3000), 7);
  // All other elements lie between 0.5 and 1.5.
  UpdateTo(std::vector<float>(kWidth, 2));
  EXPECT_THAT(model->Refresh(), IsOkAndHolds(true));
  EXPECT_EQ(nearest_to(3000), 7);
}

TEST_F(TiedTables, ABatchSeesOneGeneration) {
  WriteTied(kCopy, /*top_k=*/true);
  LARDER_ASSERT_OK(ImportTables(path_, *store_));
  const auto model = Load().value();
  std::atomic<bool> done = false;
  std::thread scorer([&] {
    while (!done) {
      const std::vector<float> seen = Score(*model);
      EXPECT_EQ(seen[1], seen[0] == 7 ? kFirstBest : seen[0] * seen[0]);
    }
  });
  for (int round = 0; round < 6; ++round) {
    // After an import the changed rows are unknown, so the whole table is read again.
    const bool imports = round % 3 == 2;
    if (imports) {
      LARDER_EXPECT_OK(ImportTables(path_, *store_));
    } else {
      Update(static_cast<float>(2000 + round));
    }
    EXPECT_THAT(model->Refresh(), IsOkAndHolds(true));
    EXPECT_EQ(Score(*model)[0], imports ? 7 : 2000 + round);
  }
  done = true;
  scorer.join();
}

TEST_F(TiedTables, TiesACopyThatLacksSomeRows) {
  for (const auto& [begin, end] : {std::pair(1, 1100), {0, 1090}, {2, 1099}}) {
    WriteTied(kCopy, /*top_k=*/false, Transposed(begin, end));
    LARDER_ASSERT_OK(ImportTables(path_, *store_));
    Update(2000);
    const auto outputs = Load().value()->Run({Tensor::Of<int64_t>({1}, {1})}).value();
    std::vector<float> expected(end - begin);
    std::iota(expected.begin(), expected.end(), begin + 1);
    expected[7 - begin] = 2000;
    EXPECT_EQ(FloatsOf(outputs[1]), expected);
  }
}

// The models have one structure, and share a compile cache.
TEST_F(TiedTables, LeavesACopyThatDiffersInOneElement) {
  for (const int64_t changed : {int64_t{-1}, int64_t{0}, kRows + 600, 2 * kRows - 1, int64_t{-1}}) {
    const Tensor copy = Transposed();
    if (changed >= 0) copy.values<float>()[changed] = 1e6;
    WriteTied(kCopy, /*top_k=*/true, copy);
    const auto model = LoadAfresh(path_);
    EXPECT_EQ(model->Tables()[0].read_whole, changed < 0);
    EXPECT_EQ(Score(*model)[1] > kFirstBest, changed >= 0);
  }
}

TEST_F(TiedTables, RefusesUpdatesThatTheProductWouldMiss) {
  const auto misses_updates = StatusIs(absl::StatusCode::kFailedPrecondition,
                                       testing::HasSubstr("updated rows of table 'items'"));
  WriteTied(kCopy, /*top_k=*/true);
  LARDER_ASSERT_OK(ImportTables(path_, *store_));
  const auto model = Load({.device = "sim:0,sim:1"}).value();
  Update(2000);
  EXPECT_THAT(model->Refresh(), misses_updates);
  EXPECT_THAT(Score(*model), testing::ElementsAre(7, kFirstBest));
  EXPECT_THAT(Load({.device = "sim:0,sim:1"}), misses_updates);
}

TEST_F(TiedTables, KeepsATableThatIsChangedBeforeItsProductInTheFile) {
  path_ = Write(R"(m (int64[N] id) => (query, y) {
                     query = Gather(items, id)  sizes = Abs(items)  y = Gemm<transB = 1>(query, sizes) })",
                {{"items", Items()}});
  EXPECT_THAT(ImportTables(path_, *store_), StatusIs(absl::StatusCode::kFailedPrecondition,
                                                     testing::HasSubstr("it has no table")));
  EXPECT_THAT(Score(*Load().value()), testing::ElementsAre(7, kFirstBest));
}

TEST_F(TiedTables, ADensePlaceholderMayBeMultiplied) {
  WriteTied(kOwnRows, /*top_k=*/true);
  LARDER_ASSERT_OK(ImportTables(path_, *store_));
  path_ =
      Write(absl::StrCat(
                "m (int64[N] id) => (query, y) { query = Gather(items, id)  y = ", kOwnRows, "}"),
            {{"items", RandomFloats({2, 2}, 1)}});
  folder_.Write("larder.txtpb", "generation: 1 table { name: 'items' alias: 'items' }");
  EXPECT_THAT(Score(*Load().value()), testing::ElementsAre(7, kFirstBest));
  folder_.Write("larder.txtpb",
                "generation: 1 table { name: 'items' alias: 'items' unknown_ids: ZEROS }");
  EXPECT_THAT(Load(),
              StatusIs(absl::StatusCode::kInvalidArgument, testing::HasSubstr("reads all of it")));
}

}  // namespace
}  // namespace larder
