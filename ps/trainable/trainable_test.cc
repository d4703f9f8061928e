// TrainableTables' gradients, saving and loading. The Python package's tests compare it with
// PyTorch.

#include <filesystem>
#include <limits>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "absl/log/check.h"
#include "base/file.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ps/trainable/trainable_tables.h"

namespace larder::ps {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Tables = TrainableTables;

constexpr int64_t kRows = 50;
constexpr int64_t kWidth = 2;

// A dense table and a keyed table.
std::unique_ptr<Tables> Open(const std::string& folder, CacheSize cache = {}, uint64_t seed = 1,
                             std::function<bool()> interrupted = nullptr) {
  return Tables::Create({{.name = "dense", .rows = kRows, .width = kWidth, .initial = {seed, 1, 0}},
                         {.name = "keyed", .width = kWidth, .initial = {seed + 1, 0.5}}},
                        {cache, folder, std::make_shared<ThreadPool>(2), std::move(interrupted)})
      .value();
}

std::vector<float> Read(Tables& tables, size_t table, const std::vector<int64_t>& ids) {
  std::vector<float> rows(ids.size() * kWidth);
  CHECK_OK(tables.LookUp({{.table = table, .bags = {ids}}}, {absl::MakeSpan(rows)}));
  return rows;
}

std::vector<std::vector<float>> Contents(Tables& tables) {
  std::vector<int64_t> ids;
  for (int64_t id = 0; id < kRows; ++id) ids.push_back(id);
  return {Read(tables, 0, ids), Read(tables, 1, ids)};
}

// Takes one step of Adam, whose result depends on the rows, their state and the step count.
void Train(Tables& tables, uint64_t seed) {
  std::mt19937_64 random(seed);
  const Optimizer adam = Optimizer::Adam(0.1);
  for (const size_t table : {0, 1}) {
    std::vector<int64_t> ids(20);
    std::vector<float> values(ids.size() * kWidth);
    for (int64_t& id : ids) id = static_cast<int64_t>(random() % kRows);
    for (float& value : values) value = static_cast<float>(random() % 100) / 7 - 5;
    tables.ClearGradient(table);
    CHECK_OK(tables.AddGradients({{{.table = table, .bags = {ids}}, values, kWidth}}));
    tables.UseOptimizer(table, {adam.kind});
  }
  CHECK_OK(tables.Step({0, 1}, adam));
}

using State = std::vector<std::string>;

State Save(Tables& tables) { return {tables.Save(0).value(), tables.Save(1).value()}; }

absl::Status Load(Tables& tables, const State& state) {
  return tables.Load({Tables::Saved{state[0]}, Tables::Saved{state[1]}});
}

std::vector<std::vector<float>> AfterSteps(const std::vector<uint64_t>& seeds) {
  const auto tables = Open("");
  for (const uint64_t seed : seeds) Train(*tables, seed);
  return Contents(*tables);
}

TEST(TrainableTest, GivesEachIdItsShareOfABagsGradient) {
  const auto tables = Open("");
  const std::vector<int64_t> ids = {5, 9, 6, 9, 6};
  const std::vector<int64_t> starts = {0, 3, 3, 4};  // The third bag holds only padding.
  const std::vector<float> values = {2, 4, 0, 100, 100, 0, 100, 100, 0, 8, 16};
  const std::vector<float> rows = {1, 3, 7, 7, 2, 3, 7, 7, 2, 3};
  const std::vector<float> weights = {1, 2, 3, 4, 5};
  ResultGradient gradient{
      {0, true, {.ids = ids, .starts = starts, .padding_id = 9}}, values, 3, rows};
  const auto sums = [&](Pooling pooling) {
    gradient.lookup.bags.pooling = pooling;
    tables->ClearGradient(0);
    CHECK_OK(tables->AddGradients({gradient}));
    EXPECT_THAT(tables->CopyGradient(0).ids, ElementsAre(5, 6));
    return tables->CopyGradient(0).rows;
  };
  EXPECT_THAT(sums(Pooling::kMean), ElementsAre(1, 2, 9, 18));
  EXPECT_THAT(sums(Pooling::kMax), ElementsAre(0, 4, 10, 16));
  gradient.lookup.bags.weights = weights;
  EXPECT_THAT(sums(Pooling::kSum), ElementsAre(2, 4, 46, 92));
  std::vector<float> of_weights(ids.size());
  LARDER_EXPECT_OK(WeightGradients(gradient, kWidth, absl::MakeSpan(of_weights)));
  EXPECT_THAT(of_weights, ElementsAre(14, 0, 16, 0, 64));
  gradient.values.remove_suffix(1);
  EXPECT_THAT(tables->AddGradients({gradient}), IsRefused("shape"));
}

TEST(TrainableTest, AccumulatesAndScalesGradients) {
  const auto tables = Open("");
  for (int64_t id = 0; id < 100; ++id)
    LARDER_ASSERT_OK(tables->AddGradients({{{.table = 1, .bags = {{id % 25}}}, {3, 4}, kWidth}}));
  EXPECT_EQ(tables->CopyGradient(1).ids.size(), 25);
  EXPECT_EQ(tables->GradientNorm(1), 100);
  tables->ScaleGradient(1, 0.25);
  EXPECT_EQ(tables->GradientNorm(1), 25);
  LARDER_ASSERT_OK(tables->Assign(1, {7}, {10, 10}));
  LARDER_ASSERT_OK(tables->Step({1}, Optimizer::Sgd(2), /*rate_decay=*/1));
  LARDER_ASSERT_OK(tables->Step({1}, Optimizer::Sgd(2), /*rate_decay=*/1));
  EXPECT_THAT(Read(*tables, 1, {7}), ElementsAre(1, -2));
}

// Saves and loads in random order, from the same object and from others, against a fresh replay.
TEST(TrainableTest, EverySaveRestoresExactly) {
  std::mt19937_64 random(3);
  const TempFolder first;
  const TempFolder second;
  const std::vector<std::string> folders = {first.path(), first.path(), second.path(), ""};
  const std::vector<CacheSize> caches = {{}, CacheSize::Bytes(0), CacheSize::Bytes(1500)};
  struct Trainee {
    std::unique_ptr<Tables> tables;
    std::vector<uint64_t> steps;
  };
  std::vector<Trainee> trainees(2);
  std::vector<std::pair<State, std::vector<uint64_t>>> saves;
  for (int turn = 0; turn < 150; ++turn) {
    Trainee& trainee = trainees[random() % 2];
    Trainee& other = trainees[&trainee == trainees.data() ? 1 : 0];
    const uint64_t action = random() % 8;
    if (trainee.tables == nullptr || action == 0) {
      trainee = {Open(folders[random() % folders.size()], caches[random() % caches.size()]), {}};
    } else if (action <= 3) {
      Train(*trainee.tables, trainee.steps.emplace_back(random()));
    } else if (action == 4 || saves.empty()) {
      saves.emplace_back(Save(*trainee.tables), trainee.steps);
    } else if (action == 5 && other.tables != nullptr) {
      LARDER_ASSERT_OK(trainee.tables->Load(
          {Tables::Other{other.tables.get(), 0}, Tables::Other{other.tables.get(), 1}}));
      trainee.steps = other.steps;
    } else {
      const auto& [state, steps] = saves[random() % saves.size()];
      LARDER_ASSERT_OK(Load(*trainee.tables, state));
      trainee.steps = steps;
    }
    ASSERT_EQ(Contents(*trainee.tables), AfterSteps(trainee.steps)) << "turn " << turn;
  }
}

TEST(TrainableTest, AFailedLoadChangesNothing) {
  const TempFolder folder;
  bool interrupted = false;
  const auto tables = Open(folder.path(), {}, 1, [&] { return interrupted; });
  Train(*tables, 1);
  const State removed = Save(*tables);
  Train(*tables, 2);
  const State kept = Save(*tables);
  EXPECT_EQ(Save(*tables), kept);
  const auto elsewhere = Open("");
  Train(*elsewhere, 9);
  State foreign = Save(*elsewhere);
  EXPECT_THAT(RemoveCheckpoints(folder.path(), {{foreign[0]}}),
              StatusIs(absl::StatusCode::kNotFound));
  EXPECT_THAT(RemoveCheckpoints(folder.path(), {{kept[0]}}), IsOkAndHolds(1));
  Train(*tables, 3);

  EXPECT_THAT(Load(*tables, removed), StatusIs(absl::StatusCode::kNotFound, HasSubstr("is gone")));
  EXPECT_THAT(Load(*tables, {kept[1], kept[0]}), IsRefused("its shape is 50 x 2, not any ids"));
  interrupted = true;
  EXPECT_THAT(Load(*tables, foreign), StatusIs(absl::StatusCode::kCancelled));
  interrupted = false;
  for (char& byte : foreign[1]) {
    byte ^= 1;
    EXPECT_FALSE(Load(*tables, foreign).ok());
    byte ^= 1;
  }
  EXPECT_EQ(Contents(*tables), AfterSteps({1, 2, 3}));
  LARDER_ASSERT_OK(Load(*tables, kept));
  EXPECT_EQ(Contents(*tables), AfterSteps({1, 2}));
}

TEST(TrainableTest, LeavesOnlyCheckpointsBehind) {
  const TempFolder folder;
  folder.Write("run-0123456789abcdef/working-1/rows-0-1", "what a crash left");
  folder.Write("run-notes/working-1", "the user's");
  Train(*Open(folder.path()), 1);
  EXPECT_THAT(folder.List(), ElementsAre("run-notes"));
  Save(*Open(folder.path()));
  EXPECT_EQ(folder.List().size(), 2);
  EXPECT_THAT(RemoveCheckpoints(folder.path(), {}), IsOkAndHolds(1));
  EXPECT_THAT(folder.List(), ElementsAre("run-notes"));
}

TEST(TrainableTest, RowsHasAllOfADenseTableAndTheWrittenRowsOfAKeyedTable) {
  auto tables = Open("");
  Train(*tables, 1);
  const auto expected = Contents(*tables);
  const size_t written = tables->CopyGradient(1).ids.size();
  const std::vector stores = {tables->Rows(0).value(), tables->Rows(1).value()};
  tables.reset();
  for (const size_t table : {0, 1}) {
    RowStore& store = *stores[table];
    int64_t count = 0;
    LARDER_EXPECT_OK(store.Scan([&](absl::Span<const RowRef> block) {
      for (const RowRef& row : block) {
        std::vector<float> read(kWidth);
        RowRef again{row.id, reinterpret_cast<std::byte*>(read.data())};
        CHECK_OK(store.Read({&again, 1}));
        EXPECT_TRUE(std::equal(read.begin(), read.end(), &expected[table][row.id * kWidth]));
        EXPECT_TRUE(std::equal(row.data, row.data + store.schema().record_size(), again.data));
        ++count;
      }
      return absl::OkStatus();
    }));
    EXPECT_EQ(count, table == 0 ? kRows : written);
    EXPECT_EQ(store.schema().rows, count);
  }
}

// The files were saved by Open(folder) after Train(1) and Train(2).
TEST(TrainableTest, LoadsFormat1) {
  const std::string golden = "ps/trainable/testdata/format1/";
  const TempFolder folder;
  std::filesystem::copy(golden + "folder", folder.path(), std::filesystem::copy_options::recursive);
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder.path()))
    permissions(entry, std::filesystem::perms::owner_all);
  for (const std::string kind : {"inline", "checkpoint"}) {
    const auto tables = Open(folder.path(), {}, /*seed=*/77);
    LARDER_ASSERT_OK(Load(
        *tables, {ReadFile(golden + kind + "-0").value(), ReadFile(golden + kind + "-1").value()}));
    Train(*tables, 3);
    EXPECT_EQ(Contents(*tables), AfterSteps({1, 2, 3}));
    // Rows that were never written are in no file.
    EXPECT_THAT(Read(*tables, 1, {std::numeric_limits<int64_t>::min()}),
                ElementsAre(-0.127807915F, 0.425712585F));
  }
}

}  // namespace
}  // namespace larder::ps
