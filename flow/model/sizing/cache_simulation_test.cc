#include "flow/model/sizing/cache_simulation.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <random>
#include <set>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "base/numbers/hash.h"
#include "base/testing/status_matchers.h"
#include "flow/model/sizing/distinct_counter.h"
#include "flow/model/sizing/id_sampler.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

// Simulates batches of skewed ids. The rank of each id is log-uniform, as under Zipf's law.
MissCurve CurveOfSkewedIds(const std::vector<TableReport>& tables, int batches,
                           const SimulationOptions& options = {}) {
  ThreadPool pool(2);
  const auto simulation = CacheSimulation::Create(tables, pool, options).value();
  std::mt19937_64 random(1);
  std::vector<std::vector<int64_t>> ids(tables.size(), std::vector<int64_t>(500));
  for (int batch = 0; batch < batches; ++batch) {
    std::vector<TableIds> lookups;
    for (int i = 0; i < std::ssize(tables); ++i) {
      for (int64_t& id : ids[i]) {
        const double uniform = static_cast<double>(random() >> 11) * 0x1p-53;
        id = static_cast<int64_t>(std::pow(tables[i].rows, uniform)) - 1;
        if (tables[i].keyed) id = static_cast<int64_t>(Mix(id));
      }
      lookups.push_back({.table = i, .ids = ids[i]});
    }
    CHECK_OK(simulation->Add(lookups));
  }
  return simulation->Curve();
}

TEST(IdSampler, RenumbersADenseTableInTheOrderOfRanks) {
  for (const int64_t rows : {1, 2, 3, 64, 65, 1000}) {
    const TableReport table = {.rows = rows};
    std::vector<int64_t> ids(rows);
    std::iota(ids.begin(), ids.end(), 0);
    RankedIds ranked;
    IdSampler(table, rows).Rank({.ids = ids}, ranked);
    EXPECT_TRUE(std::ranges::is_permutation(ranked.renumbered, ids)) << rows;
    for (int64_t i = 0; i < rows; ++i) {
      EXPECT_LT(ranked.ranks[i], 1);
      EXPECT_LT(ranked.renumbered[i], IdSampler::RowsAt(table, ranked.ranks[i]));
    }
  }
}

TEST(DistinctCounter, IsExactUntilItIsFullAndThenClose) {
  std::mt19937_64 random(2);
  const IdSampler sampler({.keyed = true}, 0);
  DistinctCounter distinct(/*tables=*/1, /*capacity=*/4000);
  std::set<int64_t> seen;
  for (int batch = 0; batch < 50; ++batch) {
    std::vector<int64_t> ids(1000);
    for (int64_t& id : ids) id = static_cast<int64_t>(random() % 50'000);
    seen.insert(ids.begin(), ids.end());
    RankedIds ranked;
    sampler.Rank({.ids = ids}, ranked);
    distinct.Add(ranked);
    const auto count = static_cast<double>(seen.size());
    EXPECT_NEAR(distinct.CountsAt(1)[0], count, count <= 4000 ? 0 : 0.06 * count);
  }
}

TEST(CacheSimulation, MiniaturesAgreeWithFullSizeCaches) {
  const std::vector<TableReport> tables = {{.rows = 100'000, .width = 16},
                                           {.rows = 30'000, .width = 4, .keyed = true},
                                           {.rows = 24, .width = 8},
                                           {.rows = 500, .width = 8, .read_whole = true}};
  const MissCurve sampled = CurveOfSkewedIds(tables, 100, {.miniature_rows = 2048});
  const MissCurve exact = CurveOfSkewedIds(tables, 100, {.miniature_rows = 1'000'000});
  ASSERT_EQ(sampled.caches.size(), exact.caches.size());
  EXPECT_EQ(exact.lookups, 200'000);
  EXPECT_EQ(exact.table_bytes, 4 * (100'000 * 16 + 30'000 * 4 + 24 * 8));
  EXPECT_GT(exact.caches.front().miss_ratio, exact.first_time_ratio + 0.04);
  for (size_t i = 0; i < exact.caches.size(); ++i) {
    SCOPED_TRACE(exact.caches[i].percent);
    EXPECT_NEAR(sampled.caches[i].miss_ratio, exact.caches[i].miss_ratio, 0.015);
    EXPECT_EQ(sampled.caches[i].resident, exact.caches[i].percent >= 100);
  }
}

TEST(CacheSimulation, TakesTablesOfTerabytes) {
  const MissCurve curve = CurveOfSkewedIds({{.rows = int64_t{1} << 34, .width = 64}}, 20);
  EXPECT_LT(curve.caches.front().bytes, 10 << 20);
  const CachePrediction& half = *std::ranges::find(curve.caches, 50, &CachePrediction::percent);
  EXPECT_EQ(half.bytes, int64_t{1} << 41);
  // Any of these caches could hold the whole of so short a sample.
  EXPECT_NEAR(half.miss_ratio, curve.first_time_ratio, 0.01);
  EXPECT_GT(curve.first_time_ratio, 0.5);
  EXPECT_TRUE(curve.caches.back().resident);
  EXPECT_EQ(curve.caches.back().HitRate(), 1);
}

TEST(CacheSimulation, SkipsPaddingAndCachesUnknownIdsThatHaveASubstitute) {
  ThreadPool pool(1);
  LARDER_ASSERT_OK_AND_ASSIGN(
      const auto simulation,
      CacheSimulation::Create({{.rows = 1000, .width = 8, .has_substitute = true}}, pool));
  for (int batch = 0; batch < 10; ++batch)
    LARDER_ASSERT_OK(simulation->Add({{.ids = {3, -1, 5000, -1}, .padding_id = -1}}));
  const MissCurve curve = simulation->Curve();
  EXPECT_EQ(curve.lookups, 20);
  EXPECT_FALSE(curve.caches.back().resident);
  EXPECT_DOUBLE_EQ(curve.caches.back().first_time_ratio, 0.1);
  EXPECT_DOUBLE_EQ(curve.caches.back().HitRate(), 0.9);
  EXPECT_THAT(simulation->Add({{.table = 1}}), StatusIs(absl::StatusCode::kInvalidArgument));
}

TEST(CacheSimulation, RefusesWhatItCannotSimulate) {
  ThreadPool pool(1);
  EXPECT_THAT(CacheSimulation::Create({{.rows = 9, .width = 8, .read_whole = true}}, pool),
              StatusIs(absl::StatusCode::kFailedPrecondition));
  EXPECT_THAT(
      CacheSimulation::Create({{.rows = 9, .width = 8}}, pool, {.more_sizes = {CacheSize()}}),
      StatusIs(absl::StatusCode::kInvalidArgument));
}

}  // namespace
}  // namespace larder
