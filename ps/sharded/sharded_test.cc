// ShardedTables on threads that stand for ranks, against TrainableTables on the joined batch. The
// Python package's tests use real processes.

#include <algorithm>
#include <atomic>
#include <barrier>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <memory>
#include <numeric>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "absl/log/check.h"
#include "base/file.h"
#include "base/file_faults.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ps/sharded/sharded_tables.h"

namespace larder::ps {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;
using Code = absl::StatusCode;

constexpr int64_t kRows = 203;
constexpr int64_t kWidth = 3;

// Where the threads meet.
struct Hub {
  explicit Hub(size_t size) : barrier(static_cast<ptrdiff_t>(size)), sent(size) {}

  std::barrier<> barrier;
  std::vector<Communicator::Buffer> sent;
  std::atomic<bool> is_cut = false;
};

class ThreadCommunicator final : public Communicator {
 public:
  ThreadCommunicator(Hub& hub, size_t rank) : hub_(hub), rank_(rank) {}

  size_t rank() const override { return rank_; }
  size_t size() const override { return hub_.sent.size(); }

  absl::Status AllToAll(std::string_view /*call*/, Buffer send, Buffer receive) override {
    hub_.sent[rank_] = send;
    hub_.barrier.arrive_and_wait();
    const bool is_cut = hub_.is_cut;
    std::byte* next = receive.bytes.data();
    for (size_t from = 0; from < size(); ++from) {
      const auto& [bytes, sizes] = hub_.sent[from];
      CHECK_EQ(sizes[rank_], receive.sizes[from]);
      const size_t start = std::accumulate(sizes.begin(), sizes.begin() + rank_, size_t{0});
      next = std::copy_n(bytes.data() + start, sizes[rank_], next);
    }
    hub_.barrier.arrive_and_wait();
    return is_cut ? absl::UnavailableError("cut") : absl::OkStatus();
  }

 private:
  Hub& hub_;
  const size_t rank_;
};

std::vector<TableDescription> DenseAndKeyed(uint64_t seed = 1) {
  return {{.name = "dense", .rows = kRows, .width = kWidth, .initial = {seed, 1, 7}},
          {.name = "keyed", .width = kWidth, .initial = {seed + 1, 0.5}}};
}

TrainableOptions OptionsFor(const std::string& folder, CacheSize cache = {}) {
  return {cache, folder, std::make_shared<ThreadPool>(2)};
}

struct Rank {
  size_t rank = 0;
  size_t size = 0;
  Hub& hub;
  std::shared_ptr<Channel> channel;
  std::shared_ptr<ShardedTables> tables;
};

void OnRanks(size_t size, const std::string& folder, const std::function<void(Rank&)>& work,
             CacheSize cache = {}) {
  Hub hub(size);
  std::vector<std::jthread> threads;
  for (size_t i = 0; i < size; ++i) {
    threads.emplace_back([&, i] {
      Rank rank{i, size, hub,
                std::make_shared<Channel>(std::make_unique<ThreadCommunicator>(hub, i))};
      // Only rank 0 has the seed that the expected rows come from.
      rank.tables =
          ShardedTables::Create(DenseAndKeyed(1 + i), OptionsFor(folder, cache), rank.channel)
              .value();
      work(rank);
    });
  }
}

// The keyed table's ids are spread over all of int64.
int64_t IdIn(size_t table, int64_t number) {
  return table == 0 ? number : static_cast<int64_t>(Mix(number));
}

std::vector<float> Contents(auto& tables) {
  std::vector<float> rows(2 * kRows * kWidth);
  for (const size_t table : {0, 1}) {
    std::vector<int64_t> ids;
    for (int64_t i = 0; i < kRows; ++i) ids.push_back(IdIn(table, i));
    CHECK_OK(tables.LookUp({{.table = table, .bags = {ids}}},
                           {absl::MakeSpan(rows).subspan(table * kRows * kWidth, kRows * kWidth)}));
  }
  return rows;
}

// Twelve bags of each table for each step, of which a rank takes a part. Rank 1 of 3 takes none.
struct Batch {
  Batch(uint64_t step, size_t rank, size_t size) {
    std::mt19937_64 random(step);
    for (size_t bag = 0; bag < 12; ++bag) {
      const bool is_own = (size == 3 ? bag % 2 * 2 : bag % size) == rank;
      if (is_own) starts.push_back(std::ssize(ids[0]));
      for (uint64_t left = random() % 20; left > 0; --left) {
        const auto number = static_cast<int64_t>(random() % kRows);
        for (size_t table = 0; table < 2 && is_own; ++table)
          ids[table].push_back(IdIn(table, number));
      }
      for (int64_t i = 0; i < kWidth; ++i) {
        const auto value = static_cast<float>(random() % 100 + 1) / 64;
        if (is_own) values.push_back(value * static_cast<float>(size));
      }
    }
  }

  std::vector<ResultGradient> gradients() const {
    return {{{0, true, {ids[0], starts, Pooling::kMean, {}, 7}}, values, kWidth},
            {{1, true, {ids[1], starts}}, values, kWidth}};
  }

  std::vector<int64_t> ids[2];
  std::vector<int64_t> starts;
  std::vector<float> values;
};

const Optimizer kOptimizer = Optimizer::RowWiseAdagrad(0.1);

void Train(Rank& rank, uint64_t first, uint64_t end) {
  for (uint64_t step = first; step < end; ++step) {
    for (const size_t table : {0, 1}) {
      rank.tables->shards()->UseOptimizer(table, {kOptimizer.kind});
      rank.tables->ClearGradient(table);
    }
    CHECK_OK(rank.tables->AddGradients({0, 1}, Batch(step, rank.rank, rank.size).gradients()));
    CHECK_OK(rank.tables->Step({0, 1}, kOptimizer));
  }
}

std::unique_ptr<TrainableTables> TrainedAlone(uint64_t steps) {
  auto tables = TrainableTables::Create(DenseAndKeyed(), OptionsFor("")).value();
  for (uint64_t step = 0; step < steps; ++step) {
    for (const size_t table : {0, 1}) {
      tables->UseOptimizer(table, {kOptimizer.kind});
      tables->ClearGradient(table);
    }
    CHECK_OK(tables->AddGradients(Batch(step, 0, 1).gradients()));
    CHECK_OK(tables->Step({0, 1}, kOptimizer));
  }
  return tables;
}

auto HasTaken(uint64_t steps) { return Pointwise(FloatNear(1e-5), Contents(*TrainedAlone(steps))); }

using State = std::vector<std::string>;

State Save(auto& tables) { return {tables.Save(0).value(), tables.Save(1).value()}; }

absl::Status Load(auto& tables, const State& state) {
  return tables.Load({TrainableTables::Saved{state[0]}, TrainableTables::Saved{state[1]}});
}

TEST(ShardTest, GivesEveryIdOnePlaceAndSpreadsPatterns) {
  for (const uint32_t count : {1, 2, 3, 64}) {
    std::vector<int> loads(count);
    for (int64_t i = -32000; i < 32000; ++i) {
      for (const int64_t id : {i, i * count, i ^ std::numeric_limits<int64_t>::max()}) {
        const Shard::Place place = Shard{0, count}.PlaceOf(id);
        ASSERT_EQ((Shard{place.shard, count}.IdOf(place.slot)), id);
      }
      ++loads.at(Shard{0, count}.PlaceOf(i * count).shard);
    }
    EXPECT_LT(std::ranges::max(loads), 1.15 * 64000 / count);
  }
}

TEST(ShardedTest, TrainsAsOneProcessDoesAndRepeatsAtAnyCacheSize) {
  const auto alone = TrainedAlone(5);
  for (const size_t size : {1, 2, 3}) {
    std::vector<std::vector<float>> runs;
    for (const CacheSize& cache : {CacheSize(), CacheSize::Bytes(0)}) {
      const auto work = [&](Rank& rank) {
        Train(rank, 0, 5);
        const std::vector<float> rows = Contents(*rank.tables);
        if (rank.rank == 0) runs.push_back(rows);
        EXPECT_THAT(rows, Pointwise(FloatNear(1e-5), Contents(*alone)));
        EXPECT_THAT(rank.tables->WrittenIds(1),
                    IsOkAndHolds(testing::UnorderedElementsAreArray(*alone->WrittenIds(1))));
        EXPECT_LT(rank.tables->shards()->WrittenIds(1)->size(), kRows / size + 20);
      };
      OnRanks(size, "", work, cache);
    }
    EXPECT_EQ(runs[0], runs[1]);
  }
}

TEST(ShardedTest, PoolsToTheBitsOfOneProcessInEightCollectivesAStep) {
  const auto alone = TrainedAlone(0);
  OnRanks(3, "", [&](Rank& rank) {
    const Batch batch(1, rank.rank, rank.size);
    const std::vector<TableLookup> lookups = {batch.gradients()[0].lookup,
                                              batch.gradients()[1].lookup};
    std::vector<std::vector<float>> found(4, batch.values);
    const int64_t before = rank.channel->traffic().collectives;
    LARDER_EXPECT_OK(
        rank.tables->LookUp(lookups, {absl::MakeSpan(found[0]), absl::MakeSpan(found[1])}));
    Train(rank, 0, 1);
    EXPECT_LE(rank.channel->traffic().collectives - before, 8);
    LARDER_EXPECT_OK(alone->LookUp(lookups, {absl::MakeSpan(found[2]), absl::MakeSpan(found[3])}));
    EXPECT_EQ(found[0], found[2]);
    EXPECT_EQ(found[1], found[3]);
  });
}

TEST(ShardedTest, ResumesAtAnyNumberOfRanks) {
  const TempFolder shared;
  for (const std::string& folder : {shared.path(), std::string()}) {
    uint64_t steps = 1;
    State state = Save(*TrainedAlone(steps));
    for (const size_t size : {2, 2, 3, 5}) {
      State next;
      OnRanks(size, folder, [&](Rank& rank) {
        CHECK_OK(Load(*rank.tables, state));
        // As many ranks as before go on with the same checkpoints, and copy no row.
        EXPECT_EQ(Save(*rank.tables) == state, steps == 2);
        Train(rank, steps, steps + 1);
        if (const State saved = Save(*rank.tables); rank.rank == 0) next = saved;
      });
      state = next;
      ++steps;
      if (!folder.empty()) CHECK_OK(RemoveCheckpoints(folder, {{state[0]}}));
      const auto alone = TrainableTables::Create(DenseAndKeyed(9), OptionsFor(folder)).value();
      LARDER_ASSERT_OK(Load(*alone, state));
      EXPECT_THAT(Contents(*alone), HasTaken(steps));
    }
  }
}

TEST(ShardedTest, AnErrorOnOneRankFailsAllAndChangesNothing) {
  OnRanks(3, "", [](Rank& rank) {
    ShardedTables& tables = *rank.tables;
    const bool is_odd = rank.rank == 1;
    Train(rank, 0, 1);
    const std::vector<int64_t> ids = {is_odd ? kRows : 0};
    std::vector<float> row(kWidth, is_odd ? NAN : 1);
    const auto is_outside = StatusIs(Code::kOutOfRange, HasSubstr("id 203 at position 0"));
    EXPECT_THAT(tables.LookUp({{.bags = {ids}}}, {absl::MakeSpan(row)}), is_outside);
    EXPECT_THAT(tables.Assign(0, ids, row), is_outside);
    EXPECT_THAT(is_odd ? tables.Save(0).status() : tables.LookUp({}, {}),
                StatusIs(Code::kFailedPrecondition,
                         AllOf(HasSubstr("rank 0 is in a lookup"), HasSubstr("1 is in saving"))));
    EXPECT_THAT(tables.Step({0}, Optimizer::RowWiseAdagrad(is_odd ? 1 : 2)),
                StatusIs(Code::kFailedPrecondition, HasSubstr("same calls")));
    if (is_odd) tables.ScaleGradient(0, 0.5);
    EXPECT_THAT(tables.Step({0}, kOptimizer),
                StatusIs(Code::kFailedPrecondition, HasSubstr("alike")));
    EXPECT_THAT(tables.AddGradients({0}, {}),
                StatusIs(Code::kFailedPrecondition, HasSubstr("alike")));
    tables.ClearGradient(0);
    const auto norms = tables.AddGradients({0, 1}, {{{.table = 1, .bags = {ids}}, row, kWidth}});
    EXPECT_FALSE(norms.value()[0].has_value());
    EXPECT_TRUE(std::isnan(norms.value()[1].value()));
    EXPECT_THAT(tables.Step({1}, kOptimizer), IsRefused("not finite"));
    Train(rank, 1, 2);
    EXPECT_THAT(Contents(tables), HasTaken(2));

    rank.hub.is_cut = true;
    EXPECT_THAT(tables.LookUp({}, {}), StatusIs(Code::kUnavailable));
    EXPECT_THAT(tables.Save(0), StatusIs(Code::kUnavailable, HasSubstr("lost touch")));
  });
}

thread_local bool disk_is_broken = false;

TEST(ShardedTest, OneRanksDiskFailsASaveALoadOrAStepForAll) {
  const TempFolder folder;
  const ScopedFileFaults faults(
      [](FileOperation, std::string_view) { return disk_is_broken ? EIO : 0; });
  OnRanks(2, folder.path(), [](Rank& rank) {
    ShardedTables& tables = *rank.tables;
    Train(rank, 0, 1);
    const State first = Save(tables);
    Train(rank, 1, 2);
    disk_is_broken = rank.rank == 1;
    EXPECT_FALSE(tables.Save(0).ok());
    EXPECT_FALSE(Load(tables, first).ok());
    disk_is_broken = false;
    Train(rank, 2, 3);
    EXPECT_THAT(Contents(tables), HasTaken(3));
    const State third = Save(tables);
    EXPECT_THAT(Load(tables, rank.rank == 0 ? first : third), StatusIs(Code::kFailedPrecondition));

    // A new optimizer makes the step copy the rows.
    tables.shards()->UseOptimizer(0, {Optimizer::Kind::kSgd});
    disk_is_broken = rank.rank == 1;
    EXPECT_FALSE(tables.Step({0}, Optimizer::Sgd(1)).ok());
    disk_is_broken = false;
    EXPECT_THAT(tables.Save(0), StatusIs(Code::kFailedPrecondition, HasSubstr("only some ranks")));
    LARDER_EXPECT_OK(Load(tables, third));
    EXPECT_THAT(Contents(tables), HasTaken(3));
  });
}

TEST(ShardedTest, RankZeroScansWholeTablesWhileTheOthersFollow) {
  // The dense table takes several rounds, and its last slot is on only one rank.
  constexpr int64_t kWide = 4096;
  constexpr int64_t kCount = 601;
  OnRanks(3, "", [&](Rank& rank) {
    const auto tables = ShardedTables::Create(
                            {{.name = "a", .rows = kCount, .width = kWide, .initial = {.scale = 0}},
                             {.name = "b", .width = kWide}},
                            OptionsFor(""), rank.channel)
                            .value();
    const auto id = static_cast<int64_t>(300 * rank.rank);
    for (const size_t table : {0, 1})
      CHECK_OK(tables->Assign(table, {id}, std::vector(kWide, static_cast<float>(id))));
    if (rank.rank != 0) {
      EXPECT_THAT(ShardedTables::Follow(*rank.channel, {tables.get()}), IsOkAndHolds("done"));
      return;
    }
    CHECK_OK(ShardedTables::Lead(*rank.channel));
    const auto cancel = [](absl::Span<const RowRef>) { return absl::CancelledError(); };
    EXPECT_THAT(tables->Rows(0).value()->Scan(cancel), StatusIs(Code::kCancelled));
    EXPECT_THAT(tables->Step({0}, kOptimizer), StatusIs(Code::kFailedPrecondition));
    EXPECT_THAT(rank.tables->LookUp({}, {}), StatusIs(Code::kFailedPrecondition));
    std::vector<int64_t> ids[2];
    for (const size_t table : {0, 1}) {
      const std::shared_ptr<RowStore> rows = tables->Rows(table).value();
      LARDER_EXPECT_OK(rows->Scan([&](absl::Span<const RowRef> block) {
        for (const RowRef& row : block) {
          float last = 0;
          std::memcpy(&last, row.data + (kWide - 1) * sizeof(float), sizeof(float));
          EXPECT_EQ(last, row.id % 300 == 0 ? row.id : 0);
          ids[table].push_back(row.id);
        }
        return absl::OkStatus();
      }));
      EXPECT_EQ(rows->schema().rows, ids[table].size());
    }
    std::vector<int64_t> all(kCount);
    std::iota(all.begin(), all.end(), 0);
    EXPECT_EQ(ids[0], all);
    EXPECT_THAT(ids[1], ElementsAre(0, 300, 600));
    CHECK_OK(ShardedTables::EndLead(*rank.channel, "done"));
  });
}

// Three ranks saved a keyed table of width 2. They had set the rows -4 to 4 to their ids, and taken
// a step of row-wise Adagrad at the rate 1, with the gradient {3, 3} for each of those rows.
TEST(ShardedTest, LoadsFormat2) {
  const std::string golden = ReadFile("ps/sharded/testdata/format2").value();
  const auto tables = TrainableTables::Create({{.name = "a", .width = 2}}, OptionsFor("")).value();
  for (size_t size = 0; size < golden.size(); ++size) {
    EXPECT_THAT(tables->Load({TrainableTables::Saved{std::string_view(golden).substr(0, size)}}),
                StatusIs(Code::kDataLoss));
  }
  LARDER_ASSERT_OK(tables->Load({TrainableTables::Saved{golden}}));
  for (int64_t id = -4; id <= 4; ++id)
    LARDER_ASSERT_OK(tables->AddGradients({{{.bags = {{id}}}, {4, 4}, 2}}));
  LARDER_ASSERT_OK(tables->Step({0}, Optimizer::RowWiseAdagrad(1)));
  for (int64_t id = -4; id <= 4; ++id) {
    std::vector<float> row(2);
    LARDER_ASSERT_OK(tables->LookUp({{.bags = {{id}}}}, {absl::MakeSpan(row)}));
    EXPECT_THAT(row, Each(FloatNear(static_cast<float>(id) - 1 - 0.8F, 1e-6)));
  }
}

}  // namespace
}  // namespace larder::ps
