// Training under a config, and publishing the changed rows.

#include <cstring>
#include <filesystem>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/testing/status_matchers.h"
#include "flow/model/import_tables.h"
#include "flow/model/train/trainer_fixture.h"
#include "ps/store/import.h"
#include "ps/store/rocksdb/backend.h"
#include "ps/store/update.h"
#include "ps/testing/map_store.h"
#include "ps/testing/records.h"

namespace larder {
namespace {

using ::absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;
using Ids = std::vector<int64_t>;

constexpr int64_t kLeast = std::numeric_limits<int64_t>::min();
constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
constexpr char kPlaceholder[] = "store: 'rocksdb:store' table { name: 't' alias: 'map' ";

// The score is the sum of two rows of width 1, times `w`. With w = 1, a label that is 1 above the
// score and a rate of 0.5, a step on one example adds 1 to each of its rows.
class PublishTest : public TrainerFixture {
 protected:
  PublishTest() { std::filesystem::create_directory(folder_.PathOf("out")); }

  std::string WriteSum(Tensor table) const {
    return Write(R"(
        m (int64[N, 2] ids) => (float[N] y) <int64[1] axes = {1}> {
          rows = Gather(t, ids)
          sum = ReduceSum<keepdims = 0>(rows, axes)
          y = MatMul(sum, w)
        })",
                 {{"t", std::move(table)}, {"w", Tensor::Of<float>({1}, {1})}});
  }

  void Import(const std::shared_ptr<ps::RowStore>& rows, ps::GenerationSpec spec = {}) const {
    LARDER_ASSERT_OK(ps::Import(*store_, std::move(spec), {rows}));
  }

  void Configure(const std::string& rules) const {
    folder_.Write("larder.txtpb", absl::StrCat(kPlaceholder, rules, "}"));
  }

  static RuntimeOptions WithStores(RuntimeOptions runtime = {}) {
    runtime.store_backends = {ps::RocksDbBackend()};
    return runtime;
  }

  static TrainerOptions Publishing(std::vector<std::string> trainable = {"t"}) {
    TrainerOptions options = LeastSquares(ps::Optimizer::Sgd(0.5));
    options.trainable = std::move(trainable);
    options.publish = true;
    return options;
  }

  static Tensor Pairs(const Ids& ids) { return Tensor::Of<int64_t>({std::ssize(ids) / 2, 2}, ids); }

  static absl::Status Step(Trainer& trainer, const Ids& ids, float label) {
    return trainer.Step({{Pairs(ids)}, Tensor::Of<float>({1}, {label})}).status();
  }

  // Another writer's update of the newest generation.
  void SetRow(int64_t id, float value) const {
    const auto upserts = [&](ps::RowStore::Visit visit) {
      return visit({ps::RowRef{id, reinterpret_cast<std::byte*>(&value)}});
    };
    LARDER_ASSERT_OK(ps::Update(*store_, {.parent = store_->List().value().back().number,
                                          .tables = {{.table = "map", .upserts = upserts}}}));
  }

  ps::MapRows RowsOf(int64_t generation) const {
    const auto tables = store_->OpenTables(store_->Get("default", generation).value()).value();
    const ps::Records records = ps::ScanRecords(*tables[0]).value();
    ps::MapRows rows;
    for (const auto& [id, record] : records) std::memcpy(&rows[id], record.data(), sizeof(float));
    return rows;
  }

  // The generation that a fresh load takes, or 0 for none.
  int64_t GenerationOf(const std::string& path, RuntimeOptions runtime = {}) {
    const auto model = NewRuntime(WithStores(std::move(runtime)))->Load(path);
    return model.ok() ? (*model)->Generations().at(0).number : 0;
  }

  float ScoreOf(const std::string& path, const Ids& ids) {
    return FloatsOf(LoadAfresh(path, {}, WithStores())->Run({Pairs(ids)}).value()[0])[0];
  }

  const std::shared_ptr<ps::Store> store_ =
      std::make_shared<ps::Store>(ps::Store::Open("rocksdb:" + folder_.PathOf("store"),
                                                  {ps::RocksDbBackend()}, {.create = true})
                                      .value());
  // Zeros would pass for a fresh parameter, or a mask, if a stand-in's values counted.
  std::string path_ = WriteSum(Tensor::Of<float>({2, 1}, {0, 0}));
  const std::string out_ = folder_.PathOf("out/model.onnx");
};

TEST_F(PublishTest, AnUnknownKeyIsAnErrorOrANewRowOrTheNamedRow) {
  const std::map<std::string, ps::MapRows> cases = {
      {"unknown_ids: ZEROS", {{kLeast, 11}, {-1, 21}, {7, 1}, {kMost, 31}}},
      {"unknown_ids: ROW substitute_id: -1", {{kLeast, 11}, {-1, 22}, {kMost, 31}}}};
  for (const auto& [rules, expected] : cases) {
    Import(ps::MapStore::Keyed({{kLeast, 10}, {-1, 20}, {kMost, 30}}));
    Configure(rules);
    const auto trainer = Started(path_, Publishing(), WithStores());
    LARDER_ASSERT_OK(Step(*trainer, {kLeast, 7}, expected.contains(7) ? 11 : 31));
    LARDER_ASSERT_OK(Step(*trainer, {-1, kMost}, expected.contains(7) ? 51 : 52));
    LARDER_ASSERT_OK(trainer->Export(out_));
    EXPECT_EQ(RowsOf(trainer->trained_generations()[0].child), expected) << rules;
    EXPECT_EQ(trainer->Tables()[0].substitutes, 1);
    EXPECT_EQ(ScoreOf(out_, {7, kMost}), 31 + expected.at(expected.contains(7) ? 7 : -1));
    EXPECT_TRUE(BitsOf(ReadWeights(out_)) == BitsOf(ReadWeights(path_)));
  }
  Configure("");
  const auto trainer = Started(path_, Publishing(), WithStores());
  EXPECT_TRUE(trainer->signature().inputs[0].holds_keys);
  EXPECT_THAT(Step(*trainer, {-1, 8}, 0).message(), HasSubstr("id 8"));
}

// Scoring reads the tied table from the store, although it trains as a dense weight.
TEST_F(PublishTest, PublishesATiedTableAndRefusesToIgnoreItsUpdates) {
  path_ =
      Write(R"(
      m (int64[N, 2] ids) => (float[N] y) <int64[2] axes = {1, 2}> {
        own = Gather(t, ids)
        tied = Gather(map, ids)
        rows = Add(own, tied)
        turned = Transpose(map)
        scores = MatMul(rows, turned)
        y = ReduceSum<keepdims = 0>(scores, axes)
      })",
            {{"t", Tensor::Of<float>({2, 1}, {1, 2})}, {"map", Tensor::Of<float>({2, 1}, {3, 4})}});
  LARDER_ASSERT_OK(ImportTables(path_, *store_));
  const auto trainer = Started(path_, Publishing({"t", "map"}), {.store = store_});
  LARDER_ASSERT_OK(Step(*trainer, {0, 1}, 71));
  LARDER_ASSERT_OK(trainer->Export(out_));
  const float trained =
      FloatsOf(trainer->Evaluate({{Pairs({0, 1})}, Tensor::Of<float>({1}, {0})})->scores)[0];
  EXPECT_NE(trained, 70);
  const auto model = LoadAfresh(out_, {}, {.store = store_});
  EXPECT_THAT(model->Generations().at(0).tables, ElementsAre("t", "map"));
  EXPECT_FLOAT_EQ(FloatsOf(model->Run({Pairs({0, 1})}).value()[0])[0], trained);

  SetRow(0, 9);
  EXPECT_THAT(Create(out_, Publishing({"t", "map"}), {.store = store_}),
              StatusIs(StatusCode::kFailedPrecondition, HasSubstr("updated rows of table 'map'")));
}

TEST_F(PublishTest, ATableInTheFileFollowsItsRulesToo) {
  path_ = WriteSum(Tensor::Of<float>({3, 1}, {10, 20, 30}));
  TrainerOptions options = Publishing();
  options.publish = false;
  const auto rows_after = [&](const std::string& rules, float label) {
    folder_.Write("larder.txtpb", "table { name: 't' " + rules + " }");
    const auto trainer = Started(path_, options);
    LARDER_EXPECT_OK(Step(*trainer, {-1, -4}, label));
    EXPECT_THAT(trainer->Export(result_),
                StatusIs(StatusCode::kInvalidArgument, HasSubstr("txtpb")));
    LARDER_EXPECT_OK(trainer->Export(out_));
    EXPECT_EQ(ReadModelConfig(DefaultConfigPath(out_)), ReadModelConfig(DefaultConfigPath(path_)));
    return FloatsOf(ReadWeights(out_)["t"]);
  };
  EXPECT_THAT(rows_after("unknown_ids: ZEROS", 31), ElementsAre(10, 20, 31));
  EXPECT_THAT(rows_after("unknown_ids: ROW substitute_id: 1", 51), ElementsAre(10, 21, 31));
  EXPECT_THAT(rows_after("unknown_ids: ROW substitute_id: 0 wrap_negative_ids: false", 21),
              ElementsAre(12, 20, 30));
}

TEST_F(PublishTest, TheCacheChangesNoPublishedBit) {
  ps::MapRows rows;
  for (int64_t id = -300; id < 300; ++id) rows[id * 1'000'003] = static_cast<float>(id) / 256;
  for (const char* rules : {"unknown_ids: ZEROS", "unknown_ids: ROW substitute_id: 0"}) {
    Configure(rules);
    std::vector<ps::MapRows> results;
    for (const RuntimeOptions& runtime :
         {RuntimeOptions(), RuntimeOptions{.device_cache = CacheSize::Bytes(0)},
          RuntimeOptions{.device = "sim:0",
                         .device_cache = CacheSize::Bytes(600),
                         .host_cache = CacheSize::Bytes(2000)}}) {
      Import(ps::MapStore::Keyed(rows));
      TrainerOptions options = Publishing({"t", "w"});
      options.optimizer = ps::Optimizer::Adam(0.01);
      options.load.generation = store_->List().value().back().number;
      const auto trainer = Started(path_, options, WithStores(runtime));
      for (uint64_t step = 0; step < 20; ++step) {
        const std::vector<Tensor> inputs = {RandomIds({16, 2}, 500, step % 7)};
        for (int64_t& id : inputs[0].values<int64_t>()) id = (id - 100) * 1'000'003;
        const Examples examples = {inputs, RandomFloats({16}, step)};
        trainer->Prefetch(examples);
        LARDER_ASSERT_OK(trainer->Step(examples));
      }
      LARDER_ASSERT_OK(trainer->Export(out_));
      const int64_t child = trainer->trained_generations()[0].child;
      EXPECT_LE(store_->Get("default", child).value().changed_rows(), 7 * 32);
      results.push_back(RowsOf(child));
      EXPECT_TRUE(results.back() == results.front()) << rules;
    }
    EXPECT_FALSE(results.front() == rows);
  }
}

TEST_F(PublishTest, TrainedDenseWeightsAloneOwnTheChild) {
  Import(ps::MapStore::Keyed({{5, 1}, {6, 2}}));
  Configure("");
  const auto trainer = Started(path_, Publishing({"t", "w"}), WithStores());
  LARDER_ASSERT_OK(Step(*trainer, {5, 6}, 4));
  for (int time = 0; time < 2; ++time) LARDER_ASSERT_OK(trainer->Export(out_));
  EXPECT_EQ(store_->List().value().size(), 2);
  EXPECT_EQ(GenerationOf(path_), 1);
  EXPECT_EQ(GenerationOf(out_), 2);
  EXPECT_EQ(ScoreOf(path_, {5, 6}), 3);
  EXPECT_EQ(ScoreOf(out_, {5, 6}), (2 + 3) * 4);
  // An update that names neither parent nor model still goes to the rows that the source reads.
  LARDER_ASSERT_OK(ps::Update(*store_, {.tables = {{.table = "map"}}}));
  EXPECT_EQ(GenerationOf(path_), 3);
  EXPECT_EQ(GenerationOf(out_), 2);
}

TEST_F(PublishTest, TrainedRowsGoOnTopOfUpdatesThatCameMeanwhile) {
  Configure("");
  for (const std::vector<std::string>& trainable : {std::vector<std::string>{"t"}, {"t", "w"}}) {
    Import(ps::MapStore::Keyed({{5, 1}, {6, 2}, {7, 3}}));
    const auto trainer = Started(path_, Publishing(trainable), WithStores());
    LARDER_ASSERT_OK(Step(*trainer, {5, 6}, 4));
    SetRow(7, 70);
    SetRow(8, 80);
    for (int time = 0; time < 2; ++time) LARDER_ASSERT_OK(trainer->Export(out_));
    const TrainedGeneration& trained = trainer->trained_generations()[0];
    EXPECT_EQ(trained.child, trained.parent.number + 3);
    EXPECT_EQ(RowsOf(trained.child), (ps::MapRows{{5, 2}, {6, 3}, {7, 70}, {8, 80}}));
    EXPECT_EQ(GenerationOf(out_), trained.child);
  }
}

TEST_F(PublishTest, TrainedRowsOverwriteTheirOwnButNoOtherWritersChanges) {
  Import(ps::MapStore::Keyed({{5, 1}, {6, 2}, {7, 3}}));
  Configure("");
  const auto trainer = Started(path_, Publishing(), WithStores());
  LARDER_ASSERT_OK(Step(*trainer, {5, 6}, 4));
  LARDER_ASSERT_OK(trainer->Export(out_));
  SetRow(7, 70);
  LARDER_ASSERT_OK(Step(*trainer, {5, 6}, 6));
  LARDER_ASSERT_OK(trainer->Export(out_));
  EXPECT_EQ(RowsOf(4), (ps::MapRows{{5, 3}, {6, 4}, {7, 70}}));

  SetRow(6, 60);
  LARDER_ASSERT_OK(Step(*trainer, {5, 6}, 8));
  EXPECT_THAT(trainer->Export(out_),
              StatusIs(StatusCode::kFailedPrecondition, HasSubstr("id 6 of table 'map'")));
  EXPECT_EQ(ScoreOf(out_, {5, 6}), 3 + 60);
}

TEST_F(PublishTest, RowsThatWereRolledBackOrDroppedAreNotPublishedAgain) {
  Import(ps::MapStore::Keyed({{5, 1}, {6, 2}}));
  Configure("");
  const auto refused = [](const char* words) {
    return StatusIs(StatusCode::kFailedPrecondition, HasSubstr(words));
  };
  const auto trainer = Started(path_, Publishing(), WithStores());
  LARDER_ASSERT_OK(Step(*trainer, {5, 6}, 4));
  LARDER_ASSERT_OK(trainer->Export(out_));
  LARDER_ASSERT_OK(store_->Pin("default", 1));
  EXPECT_THAT(trainer->Export(out_), refused("was rolled back; pin it"));
  LARDER_ASSERT_OK(store_->Pin("default", 2));
  LARDER_EXPECT_OK(trainer->Export(out_));
  LARDER_ASSERT_OK(store_->Unpin("default"));

  LARDER_ASSERT_OK(store_->Drop("default", 2));
  EXPECT_THAT(trainer->Export(out_), refused("was dropped"));
  LARDER_ASSERT_OK(Step(*trainer, {5, 6}, 6));
  EXPECT_THAT(trainer->Export(out_), refused("state1/published-0 to publish its rows again"));
  EXPECT_EQ(ScoreOf(path_, {5, 6}), 1 + 2);
  std::filesystem::remove(folder_.PathOf("state1/published-0"));
  LARDER_ASSERT_OK(trainer->Export(out_));
  EXPECT_EQ(ScoreOf(path_, {5, 6}), 3 + 4);
}

TEST_F(PublishTest, ARunOutlastsTheDropOfItsGenerationWhileAnUpdateHasItsRows) {
  Import(ps::MapStore::Keyed({{5, 1}, {6, 2}, {7, 3}}));
  Configure("");
  TrainerOptions options = Publishing();
  options.resumed_generations = {store_->Get("default", 1).value().id()};
  SetRow(7, 70);
  LARDER_ASSERT_OK(store_->Drop("default", 1));
  const auto trainer = Started(path_, options, WithStores());
  EXPECT_EQ(trainer->trained_generations()[0].parent.number, 1);
  LARDER_ASSERT_OK(Step(*trainer, {5, 6}, 4));
  LARDER_ASSERT_OK(trainer->Export(out_));
  EXPECT_EQ(RowsOf(3), (ps::MapRows{{5, 2}, {6, 3}, {7, 70}}));
}

TEST_F(PublishTest, BothModelsFollowTrainedRowsUntilDenseWeightsTrainToo) {
  path_ = WriteSum(Tensor::Of<float>({3, 1}, {1, 2, 3}));
  LARDER_ASSERT_OK(ImportTables(path_, *store_));
  const RuntimeOptions runtime = {.store = store_};
  const auto train = [&](std::vector<std::string> trainable, const std::string& result) {
    const auto trainer = Started(path_, Publishing(std::move(trainable)), runtime);
    LARDER_ASSERT_OK(Step(*trainer, {0, 0}, 3));
    LARDER_ASSERT_OK(trainer->Export(result));
  };
  train({"t"}, out_);
  EXPECT_EQ(store_->Get("default", 2).value().changed_rows(), 1);
  EXPECT_THAT(RowsOf(2), ElementsAre(Pair(0, 3), Pair(1, 2), Pair(2, 3)));
  EXPECT_FALSE(std::filesystem::exists(DefaultConfigPath(out_)));
  train({"t", "w"}, result_);
  EXPECT_EQ(store_->Get("default", 3).value().parent, 2);
  EXPECT_EQ(GenerationOf(path_, runtime), 2);
  EXPECT_EQ(GenerationOf(out_, runtime), 2);
  EXPECT_EQ(GenerationOf(result_, runtime), 3);
}

TEST_F(PublishTest, TheChildOfAnotherModelsGenerationIsNotThatModels) {
  const std::string other = Write("m (int64[N] id) => (y) { y = Gather(map, id) }",
                                  {{"map", Tensor::Of<float>({2, 1}, {1, 2})}}, "out/other.onnx");
  LARDER_ASSERT_OK(ImportTables(other, *store_));
  Configure("generation: 1");
  const auto trainer = Started(path_, Publishing(), WithStores());
  LARDER_ASSERT_OK(Step(*trainer, {0, 1}, 4));
  EXPECT_EQ(GenerationOf(other, {.store = store_}), 1);
  LARDER_ASSERT_OK(trainer->Export(out_));
  EXPECT_EQ(GenerationOf(out_), 2);
  std::filesystem::remove(DefaultConfigPath(out_));
  EXPECT_EQ(GenerationOf(other, {.store = store_}), 1);
  Configure("");
  EXPECT_EQ(GenerationOf(path_), 2);
}

TEST_F(PublishTest, AResultKeepsTheGenerationOfATableThatDidNotTrain) {
  const WeightsIdentity source = IdentifyModel(path_).value();
  Import(ps::MapStore::Keyed({{5, 1}, {6, 2}}),
         {.fingerprint = source.fingerprint, .notes = source.notes});
  Configure("");
  TrainerOptions options = Publishing({"w"});
  EXPECT_THAT(Create(path_, options, WithStores()),
              StatusIs(StatusCode::kInvalidArgument, HasSubstr("nothing to publish")));
  options.publish = false;
  const auto trainer = Started(path_, options, WithStores());
  LARDER_ASSERT_OK(Step(*trainer, {5, 6}, 4));
  LARDER_ASSERT_OK(trainer->Export(out_));
  EXPECT_EQ(ScoreOf(out_, {5, 6}), 3 * 4);
  options.trainable = {"t"};
  EXPECT_THAT(Create(path_, options, WithStores()),
              StatusIs(StatusCode::kInvalidArgument, HasSubstr("--publish")));
}

TEST_F(PublishTest, NoModelAppearsUntilItsRowsArePublished) {
  Import(ps::MapStore::Keyed({{5, 1}, {6, 2}}));
  Configure("");
  const auto trainer = Started(path_, Publishing({"t", "w"}), WithStores());
  LARDER_ASSERT_OK(Step(*trainer, {5, 6}, 4));
  {
    LARDER_ASSERT_OK_AND_ASSIGN(ps::Draft writer, store_->Begin({}));
    EXPECT_THAT(trainer->Export(out_), StatusIs(StatusCode::kAborted));
    EXPECT_TRUE(std::filesystem::is_empty(folder_.PathOf("out")));
    LARDER_ASSERT_OK(writer.Discard());
  }
  LARDER_ASSERT_OK(trainer->Export(out_));
  EXPECT_EQ(ScoreOf(out_, {5, 6}), (2 + 3) * 4);
}

TEST_F(PublishTest, ATiedTableThatTrainsSaysWhyItTakesNoSettings) {
  path_ = Write(R"(
      m (int64[N] ids) => (float[N, 1] y) {
        rows = Gather(t, ids)
        all = ReduceSum(t)
        y = Mul(rows, all)
      })",
                {{"t", Tensor::Of<float>({3, 1}, {2, 3, 5})}});
  folder_.Write("larder.txtpb", "table { name: 't' wrap_negative_ids: false }");
  TrainerOptions options = Publishing();
  options.publish = false;
  EXPECT_THAT(Create(path_, options, WithStores()),
              StatusIs(StatusCode::kInvalidArgument, HasSubstr("trains as a dense weight")));
}

// The gradient of an id's weight needs its row, and 0 is no key.
TEST_F(PublishTest, TheLeastKeyLearnsInABagWithWeights) {
  Import(ps::MapStore::Keyed({{kLeast, 1}, {6, 2}}));
  Configure("");
  path_ =
      Write(R"(
      m (int64[N, 2] ids) => (float[N, 1] y) <int64[1] axes = {1}> {
        rows = Gather(t, ids)
        weighted = Mul(rows, w)
        y = ReduceSum<keepdims = 0>(weighted, axes)
      })",
            {{"t", Tensor::Of<float>({2, 1}, {0, 0})}, {"w", Tensor::Of<float>({2, 1}, {1, 2})}});
  const auto trainer = Started(path_, Publishing({"t", "w"}), WithStores());
  LARDER_ASSERT_OK(Step(*trainer, {kLeast, 6}, 6));
  LARDER_ASSERT_OK(trainer->Export(out_));
  EXPECT_THAT(RowsOf(2), ElementsAre(Pair(kLeast, 2), Pair(6, 4)));
  EXPECT_THAT(FloatsOf(ReadWeights(out_)["w"]), ElementsAre(2, 4));
}

TEST_F(PublishTest, AScoringModelOwnsTheChildAndMustKeepItsTablesNames) {
  const std::string path = WriteSum(Tensor::Of<float>({3, 1}, {1, 2, 3}));
  RuntimeOptions runtime = WithStores({.store = store_});
  LARDER_ASSERT_OK(ImportTables(path, *store_));
  TrainerOptions options = Publishing({"t", "w"});
  const auto write_tower = [&](const std::string& table) {
    options.scoring_model = WriteModel(
        folder_.path(), absl::StrCat("m (int64[N] ids) => (y) { y = Gather(", table, ", ids) }"),
        {{table, Tensor::Of<float>({3, 1}, {1, 2, 3})}}, {.name = table + ".onnx"});
  };
  write_tower("other");
  EXPECT_THAT(Create(path, options, runtime).status().message(), HasSubstr("must have table 't'"));
  write_tower("t");
  const auto trainer = Started(path, options, runtime);
  LARDER_ASSERT_OK(Step(*trainer, {0, 1}, 4));
  LARDER_ASSERT_OK(trainer->Export(result_));
  const auto tower = Runtime::Create(runtime).value()->Load(result_).value();
  EXPECT_THAT(FloatsOf(tower->Run({Tensor::Of<int64_t>({3}, {0, 1, 2})}).value()[0]),
              ElementsAre(2, 3, 3));
  EXPECT_EQ(trainer->trained_generations()[0].child, 2);
}

}  // namespace
}  // namespace larder
