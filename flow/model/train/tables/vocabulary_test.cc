// Keyed tables that start at random, admit ids and expire them.

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/file_faults.h"
#include "base/testing/status_matchers.h"
#include "flow/model/train/trainer_fixture.h"
#include "ps/store/import.h"
#include "ps/store/rocksdb/backend.h"
#include "ps/store/update.h"
#include "ps/testing/map_store.h"
#include "ps/testing/records.h"

namespace larder {
namespace {

using ::absl::StatusCode;
using ::testing::HasSubstr;
using Keys = std::vector<int64_t>;

class EmptyTable final : public ps::RowStore {
 public:
  explicit EmptyTable(std::string name)
      : RowStore({.name = std::move(name), .width = 4, .keyed = true}) {}

  absl::Status Read(absl::Span<ps::RowRef> rows) override {
    for (ps::RowRef& row : rows) row.found = false;
    return absl::OkStatus();
  }
  absl::Status Scan(Visit /*visit*/) override { return absl::OkStatus(); }
};

class VocabularyTest : public TrainerFixture {
 protected:
  VocabularyTest() { std::filesystem::create_directory(folder_.PathOf("out")); }

  // A model whose score is the sum of the rows of an example's ids, each of width 1.
  void UseSum(const ps::MapRows& rows, const std::string& settings) {
    LARDER_ASSERT_OK(ps::Import(*store_, {}, {ps::MapStore::Keyed(rows)}));
    path_ = Write(R"(
        m (int64[N, K] ids) => (float[N] y) <int64[2] axes = {1, 2}> {
          rows = Gather(t, ids)
          y = ReduceSum<keepdims = 0>(rows, axes)
        })",
                  {{"t", Tensor::Of<float>({2, 1}, {0.3F, 0.7F})}});
    folder_.Write("larder.txtpb", absl::StrCat("store: 'rocksdb:store' table { name: 't' ",
                                               "alias: 'map' ids: KEYED ", settings, "}"));
  }

  // A model whose score is the dot product of a user's row and an item's, from an empty store.
  void UseDotProduct(const std::string& settings) {
    LARDER_ASSERT_OK(
        ps::Import(*store_, {},
                   {std::make_shared<EmptyTable>("users"), std::make_shared<EmptyTable>("items")}));
    path_ = Write(R"(
        m (int64[N] user, int64[N] item) => (float[N] y) <int64[1] axes = {1}> {
          u = Gather(users, user)
          v = Gather(items, item)
          products = Mul(u, v)
          y = ReduceSum<keepdims = 0>(products, axes)
        })",
                  {{"users", Tensor::Of<float>({2, 4}, {1, 2, 3, 4, 5, 6, 7, 8})},
                   {"items", Tensor::Of<float>({2, 4}, {9, 7, 5, 3, 2, 4, 6, 8})}});
    folder_.Write("larder.txtpb",
                  absl::StrCat("store: 'rocksdb:store' table { name: 'users' ids: KEYED ", settings,
                               "} table { name: 'items' ids: KEYED ", settings, "}"));
  }

  static RuntimeOptions Stored(RuntimeOptions runtime = {}) {
    runtime.store_backends = {ps::RocksDbBackend()};
    return runtime;
  }

  static TrainerOptions Options(ps::Optimizer optimizer = ps::Optimizer::Sgd(0.5)) {
    TrainerOptions options = LeastSquares(optimizer);
    options.publish = true;
    return options;
  }

  static float Score(Trainer& trainer, const Keys& ids) {
    const Tensor input = Tensor::Of<int64_t>({1, std::ssize(ids)}, ids);
    return FloatsOf(trainer.Evaluate({{input}, Tensor::Of<float>({1}, {0})}).value().scores)[0];
  }

  // With the default options, adds 1 to the row of each id that learns, each time the id occurs.
  static absl::Status AddOne(Trainer& trainer, const Keys& ids) {
    const Tensor input = Tensor::Of<int64_t>({1, std::ssize(ids)}, ids);
    return trainer.Step({{input}, Tensor::Of<float>({1}, {Score(trainer, ids) + 1})}).status();
  }

  // A step of the dot product. Users like the items of their own parity, and their ids drift.
  static absl::StatusOr<double> StepOnTastes(Trainer& trainer, int64_t ids, int64_t drift = 0) {
    constexpr int64_t kBatch = 32;
    std::mt19937_64 random(trainer.steps());
    Keys users;
    Keys items;
    std::vector<float> labels;
    for (int64_t i = 0; i < kBatch; ++i) {
      users.push_back(static_cast<int64_t>(random() % ids) + drift * trainer.steps());
      items.push_back(-static_cast<int64_t>(random() % ids));
      labels.push_back((users.back() + items.back()) % 2 == 0 ? 1 : -1);
    }
    const std::vector<Tensor> inputs = {Tensor::Of<int64_t>({kBatch}, users),
                                        Tensor::Of<int64_t>({kBatch}, items)};
    const Examples examples = {inputs, Tensor::Of<float>({kBatch}, labels)};
    trainer.Prefetch(examples);
    return trainer.Step(examples);
  }

  std::vector<ps::Records> Publish(Trainer& trainer) const {
    LARDER_EXPECT_OK(trainer.Export(out_));
    const int64_t child = trainer.trained_generations()[0].child;
    const auto tables = store_->OpenTables(store_->Get("default", child).value()).value();
    std::vector<ps::Records> records;
    for (const auto& table : tables) records.push_back(ps::ScanRecords(*table).value());
    return records;
  }

  ps::MapRows PublishSum(Trainer& trainer) const {
    const std::vector<ps::Records> records = Publish(trainer);
    ps::MapRows rows;
    for (const auto& [id, record] : records[0])
      std::memcpy(&rows[id], record.data(), sizeof(float));
    return rows;
  }

  const std::shared_ptr<ps::Store> store_ =
      std::make_shared<ps::Store>(ps::Store::Open("rocksdb:" + folder_.PathOf("store"),
                                                  {ps::RocksDbBackend()}, {.create = true})
                                      .value());
  std::string path_;
  const std::string out_ = folder_.PathOf("out/model.onnx");
};

TEST_F(VocabularyTest, ADotProductLearnsFromAnEmptyStore) {
  for (const char* settings : {"unknown_ids: RANDOM", "unknown_ids: ZEROS random_new_rows: true"}) {
    UseDotProduct(settings);
    TrainerOptions options = Options(ps::Optimizer::Sgd(0));
    options.table_optimizer = ps::Optimizer::RowWiseAdagrad(0.3);
    const auto trainer = Started(path_, options, Stored());
    EXPECT_NEAR(StepOnTastes(*trainer, 12).value(), 1, 0.01);
    while (trainer->steps() < 60) LARDER_ASSERT_OK(StepOnTastes(*trainer, 12));
    EXPECT_EQ(Publish(*trainer)[0].size(), 12);
    const auto scores =
        LoadAfresh(out_, {}, Stored())
            ->Run({Tensor::Of<int64_t>({2}, {3, 3}), Tensor::Of<int64_t>({2}, {-5, -6})});
    EXPECT_NEAR(FloatsOf(scores.value()[0])[0], 1, 0.1) << settings;
    EXPECT_NEAR(FloatsOf(scores.value()[0])[1], -1, 0.1) << settings;
  }
}

TEST_F(VocabularyTest, ADotProductOfZerosIsNeitherPublishedNorTrainedForLong) {
  UseDotProduct("unknown_ids: ZEROS");
  const auto trainer = Started(path_, Options(), Stored());
  const auto is_refused = StatusIs(StatusCode::kFailedPrecondition, HasSubstr("random_new_rows"));
  LARDER_ASSERT_OK(StepOnTastes(*trainer, 200));
  EXPECT_THAT(trainer->Export(out_), is_refused);
  EXPECT_EQ(store_->List().value().size(), 1);
  EXPECT_FALSE(std::filesystem::exists(out_));
  while (trainer->steps() < 100) LARDER_ASSERT_OK(StepOnTastes(*trainer, 200));
  EXPECT_THAT(StepOnTastes(*trainer, 200), is_refused);
}

TEST_F(VocabularyTest, ARandomRowStartsAsScoringReadsIt) {
  UseSum({{1, 10}}, "unknown_ids: RANDOM random_seed: 3");
  const float start = FloatsOf(
      LoadAfresh(path_, {}, Stored())->Run({Tensor::Of<int64_t>({1, 1}, {7})}).value()[0])[0];
  EXPECT_NE(start, 0);
  const auto at_once = Started(path_, Options(), Stored());
  LARDER_ASSERT_OK(AddOne(*at_once, {7}));
  EXPECT_FLOAT_EQ(Score(*at_once, {7}), start + 1);

  UseSum({{1, 10}}, "unknown_ids: ZEROS random_new_rows: true random_seed: 3");
  const auto afterwards = Started(path_, Options(), Stored());
  EXPECT_EQ(Score(*afterwards, {7}), 0);
  LARDER_ASSERT_OK(AddOne(*afterwards, {7, 1}));
  EXPECT_EQ(PublishSum(*afterwards), (ps::MapRows{{1, 11}, {7, start}}));
}

TEST_F(VocabularyTest, AnIdLearnsNothingUntilItIsAdmitted) {
  UseSum({{1, 10}}, "unknown_ids: ZEROS admit_after: 3");
  const auto trainer = Started(path_, Options(), Stored());
  LARDER_ASSERT_OK(AddOne(*trainer, {1, 7, 8, 8}));
  LARDER_ASSERT_OK(AddOne(*trainer, {7, 9, 9, 9}));
  EXPECT_EQ(Score(*trainer, {7, 8}), 0);
  // Neither an evaluation nor a failed step counts.
  EXPECT_FALSE(
      trainer->Step({{Tensor::Of<int64_t>({1, 2}, {5, 1})}, Tensor::Of<float>({1}, {3e38F})}).ok());
  LARDER_ASSERT_OK(AddOne(*trainer, {7, 5, 5}));
  EXPECT_EQ(PublishSum(*trainer), (ps::MapRows{{1, 11}, {7, 1}, {9, 3}}));
}

TEST_F(VocabularyTest, ARareIdSharesTheSubstituteRowAndThenStartsFromIt) {
  UseSum({{-1, 20}, {4, 40}},
         "unknown_ids: ROW substitute_id: -1 admit_after: 2 expire_after_steps: 2");
  const auto trainer = Started(path_, Options(), Stored());
  LARDER_ASSERT_OK(AddOne(*trainer, {7, 8}));
  for (int step = 0; step < 3; ++step) LARDER_ASSERT_OK(AddOne(*trainer, {7}));
  EXPECT_EQ(Score(*trainer, {4}), 23);
  EXPECT_EQ(PublishSum(*trainer), (ps::MapRows{{-1, 23}, {7, 25}}));
}

TEST_F(VocabularyTest, AStaleIdIsDeletedAndReturnsAfresh) {
  UseSum({{0, 5}, {1, 10}, {2, 20}, {3, 30}},
         "unknown_ids: ZEROS admit_after: 2 expire_after_steps: 2");
  TrainerOptions options = Options();
  options.padding_rows = {{{"t", 0}}};
  const auto trainer = Started(path_, options, Stored());
  LARDER_ASSERT_OK(AddOne(*trainer, {1, 7, 7, 8}));
  EXPECT_EQ(Score(*trainer, {2}), 20);
  LARDER_ASSERT_OK(AddOne(*trainer, {3}));
  EXPECT_EQ(Score(*trainer, {2}), 0);
  EXPECT_EQ(PublishSum(*trainer), (ps::MapRows{{0, 5}, {1, 11}, {3, 31}, {7, 2}}));

  float value = 90;
  const auto upserts = [&](ps::RowStore::Visit visit) {
    return visit({ps::RowRef{9, reinterpret_cast<std::byte*>(&value)}});
  };
  LARDER_ASSERT_OK(ps::Update(*store_, {.tables = {{.table = "map", .upserts = upserts}}}));
  LARDER_ASSERT_OK(AddOne(*trainer, {3}));
  EXPECT_EQ(Score(*trainer, {1, 7}), 0);
  LARDER_ASSERT_OK(AddOne(*trainer, {1, 1, 2, 7, 8}));
  const ps::MapRows expected = {{0, 5}, {1, 2}, {3, 32}, {9, 90}};
  EXPECT_EQ(PublishSum(*trainer), expected);
  const size_t generations = store_->List().value().size();
  EXPECT_EQ(PublishSum(*trainer), expected);
  EXPECT_EQ(store_->List().value().size(), generations);
}

TEST_F(VocabularyTest, TheCountOfARareIdIsForgottenEvenIfRowsNeverExpire) {
  UseSum({{1, 10}}, "unknown_ids: ZEROS admit_after: 2");
  const auto trainer = Started(path_, Options(), Stored());
  LARDER_ASSERT_OK(AddOne(*trainer, {6, 6, 7}));
  LARDER_ASSERT_OK(AddOne(*trainer, {8}));
  const Tensor idle = Tensor::Of<int64_t>({1, 1}, {1});
  while (trainer->steps() <= 10'000)
    LARDER_ASSERT_OK(trainer->Step({{idle}, Tensor::Of<float>({1}, {10})}));
  LARDER_ASSERT_OK(AddOne(*trainer, {7, 8}));
  EXPECT_EQ(PublishSum(*trainer), (ps::MapRows{{1, 10}, {6, 2}, {8, 1}}));
}

TEST_F(VocabularyTest, GivesTheSameBitsWithAnyCacheCheckpointsKillsAndFullDisks) {
  constexpr int64_t kSteps = 30;
  struct Run {
    const char* device;
    const char* cache;
    int64_t checkpoint_steps;
    int64_t life;  // The steps after which each trainer is dropped, without a checkpoint.
    bool fills_disk;
  };
  for (const char* rule : {"RANDOM", "ZEROS random_new_rows: true"}) {
    std::vector<ps::Records> expected;
    for (const Run& run : {Run{"cpu", "1MiB", 99, 99, false}, Run{"cpu", "0", 4, 7, false},
                           Run{"sim", "1000", 9, 11, false}, Run{"cpu", "1MiB", 99, 99, true}}) {
      UseDotProduct(absl::StrCat("unknown_ids: ", rule, " admit_after: 2 expire_after_steps: 3"));
      const std::string state = folder_.PathOf(absl::StrCat("run", store_->List().value().size()));
      std::unique_ptr<Trainer> trainer;
      int64_t refusals = 0;
      for (int64_t age = 0; age == 0 || trainer->steps() < kSteps; ++age) {
        if (age % run.life == 0) {
          trainer.reset();
          trainer = Create(path_, Options(ps::Optimizer::Adam(0.1)),
                           Stored({.device = run.device,
                                   .device_cache = CacheSize::Parse(run.cache).value()}))
                        .value();
          LARDER_ASSERT_OK(trainer->Start(state));
        }
        const ScopedFileFaults full([&](FileOperation operation, std::string_view) {
          return run.fills_disk && age % 5 == 2 && operation == FileOperation::kWrite ? ENOSPC : 0;
        });
        const absl::Status status = StepOnTastes(*trainer, 40, /*drift=*/3).status();
        ASSERT_TRUE(status.ok() || absl::IsResourceExhausted(status)) << status;
        refusals += status.ok() ? 0 : 1;
        if (trainer->steps() % run.checkpoint_steps != 0) continue;
        LARDER_ASSERT_OK(trainer->Checkpoint(""));
      }
      EXPECT_EQ(refusals > 0, run.fills_disk);
      const std::vector<ps::Records> records = Publish(*trainer);
      if (expected.empty()) expected = records;
      EXPECT_TRUE(records == expected) << rule << " " << run.device << " " << run.cache;
    }
    ASSERT_GT(expected[0].size(), 10);
    EXPECT_GE(expected[0].begin()->first, 3 * (kSteps - 3));
  }
}

// The files never change. Their run started from the rows {1: 10, 2: 20}, with `admit_after: 2` and
// `expire_after_steps: 3`, and took the steps of AddOne on {1, 7}, {8, 8}, {1, 1} and {9, 1}.
TEST_F(VocabularyTest, GoesOnFromAStoredCheckpoint) {
  const std::filesystem::path golden = "flow/model/train/tables/testdata/vocabulary1";
  for (const auto& entry : std::filesystem::recursive_directory_iterator(golden)) {
    if (entry.is_directory()) continue;
    folder_.Write(entry.path().lexically_relative(golden).string(), ReadFile(entry.path()).value());
  }
  const auto trainer = Create(folder_.PathOf("model.onnx"), Options(), Stored()).value();
  LARDER_ASSERT_OK(trainer->Start(folder_.PathOf("state")));
  EXPECT_EQ(Score(*trainer, {2, 8}), 2);
  LARDER_ASSERT_OK(AddOne(*trainer, {7, 9}));
  EXPECT_EQ(PublishSum(*trainer), (ps::MapRows{{1, 14}, {9, 1}}));
}

TEST_F(VocabularyTest, EachSettingIsPartOfTheIdentity) {
  UseSum({{1, 10}}, "");
  std::set<std::string> identities;
  const std::vector<std::string> all = {"",
                                        "admit_after: 2",
                                        "admit_after: 3",
                                        "expire_after_steps: 2",
                                        "random_new_rows: true",
                                        "random_new_rows: true random_seed: 1"};
  for (const std::string& settings : all) {
    folder_.Write("larder.txtpb",
                  absl::StrCat("store: 'rocksdb:store' table { name: 't' ",
                               "alias: 'map' ids: KEYED unknown_ids: ZEROS ", settings, "}"));
    identities.insert(Create(path_, Options(), Stored()).value()->identity());
  }
  EXPECT_EQ(identities.size(), all.size());
}

}  // namespace
}  // namespace larder
