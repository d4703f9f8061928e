#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <random>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "device/cpu/row_backend.h"
#include "flow/io/batches/open.h"
#include "flow/synthetic/dlrm_requests.h"
#include "ps/embeddings.h"
#include "ps/internal/cache/shard.h"
#include "ps/store/memory_store.h"
#include "tools/bench/harness/measure.h"
#include "tools/bench/harness/replacement.h"
#include "tools/bench/suites.h"
#include "tools/cli/progress.h"

namespace larder {
namespace {

// The rows of the benchmark's DLRM, for which a budget of 10% is worked out.
constexpr int64_t kRowSize = 256;
// The lookups of the Zipf trace for each row. The first third warms the cache up.
constexpr int64_t kLookupsPerRow = 30;

struct IdTrace {
  std::string name;
  int64_t rows = 0;
  std::vector<int64_t> ids;
  size_t warm_up = 0;
};

IdTrace ZipfTrace(int64_t rows) {
  const Tensor ids =
      DlrmRequests({.tables = 1, .rows = rows}, /*seed=*/1).NextBatch(rows * kLookupsPerRow)[1];
  const absl::Span<int64_t> values = ids.values<int64_t>();
  return {"Zipf 1.05", rows, {values.begin(), values.end()}, values.size() / 3};
}

// A new id becomes the most popular in every ten lookups, and each other id falls by one rank.
IdTrace DriftingTrace(int64_t rows) {
  IdTrace trace{"Zipf 1.05, drifting", rows};
  std::vector<double> weights(rows);
  for (int64_t rank = 0; rank < rows; ++rank) weights[rank] = std::pow(rank + 1, -1.05);
  std::discrete_distribution<int64_t> ranks(weights.begin(), weights.end());
  std::mt19937_64 random(1);
  for (int64_t i = 0; i < 10 * rows; ++i)
    trace.ids.push_back((i / 10 + rows - ranks(random)) % rows);
  trace.warm_up = trace.ids.size() / 3;
  return trace;
}

// The ids of the rated movies, renumbered from 0, in the order in which they were rated.
absl::StatusOr<IdTrace> MovieLensTrace(const std::string& path) {
  const Signature ratings = {
      .inputs = {{"movieId", DType::kInt64, {{}}}, {"timestamp", DType::kInt64, {{}}}}};
  LARDER_ASSIGN_OR_RETURN(const Location place, Location::ForInput(path));
  LARDER_ASSIGN_OR_RETURN(const auto file, OpenSource(place, ratings, {}));
  std::map<int64_t, int64_t> numbers;
  std::multimap<int64_t, int64_t> by_time;
  while (true) {
    LARDER_ASSIGN_OR_RETURN(const std::optional<Batch> batch, file->Next());
    if (!batch.has_value()) break;
    for (int64_t row = 0; row < batch->rows; ++row) {
      const int64_t movie = batch->inputs[0].values<int64_t>()[row];
      by_time.emplace(batch->inputs[1].values<int64_t>()[row],
                      numbers.try_emplace(movie, numbers.size()).first->second);
    }
  }
  if (by_time.empty())
    return absl::InvalidArgumentError(path + ": no rows with a movieId and a timestamp");
  IdTrace trace{"MovieLens", std::ssize(numbers)};
  for (const auto& [seconds, number] : by_time) trace.ids.push_back(number);
  return trace;
}

// Replays the trace through the real row cache, one id at a time, and returns the hit rate.
absl::StatusOr<double> Replay(const IdTrace& trace, int64_t slots) {
  ThreadPool pool(1);
  LARDER_ASSIGN_OR_RETURN(const Device device, OpenDevice("cpu", {CpuRowBackend()}, pool));
  const auto slot_cost = int64_t{sizeof(float)} + ps::Shard::OverheadOfSlot(/*wide_ids=*/false);
  LARDER_ASSIGN_OR_RETURN(const auto cache,
                          ps::RowCache::Create(*device.context, *device.row_kernels, pool,
                                               {CacheSize::Bytes(slots * slot_cost)}));
  const auto zeros = std::make_shared<std::vector<float>>(trace.rows);
  LARDER_ASSIGN_OR_RETURN(const auto store, ps::OpenMemoryStore({.rows = trace.rows, .width = 1},
                                                                {zeros, zeros->data()}));
  // Substituting zeros for unknown ids forces the table to be cached, however narrow it is.
  LARDER_ASSIGN_OR_RETURN(
      const auto embeddings,
      ps::Embeddings::OpenToRead(
          *cache, {{.store = store, .unknown_ids = {ps::UnknownIds::Action::kZeros}}}));
  const ps::EmbeddingTable& table = embeddings->table(0);

  ps::TableStats start;
  for (size_t i = 0; i < trace.ids.size(); ++i) {
    if (i == trace.warm_up) start = table.stats();
    float row = 0;
    LARDER_RETURN_IF_ERROR(table.Lookup({trace.ids[i]}, {&row, 1}));
  }
  const ps::TableStats end = table.stats();
  return static_cast<double>(end.device_hits - start.device_hits) /
         static_cast<double>(end.lookups - start.lookups);
}

std::string IndexBytesPerSlot(int64_t slots, bool wide_ids) {
  const size_t bytes =
      ps::SlotIndex(slots, wide_ids).byte_size() + ps::MissHistory(slots).byte_size();
  return absl::StrFormat("%.1f", static_cast<double>(bytes) / static_cast<double>(slots));
}

}  // namespace

absl::StatusOr<TextTable> HitRateSuite(const BenchOptions& options) {
  std::vector<IdTrace> traces = {ZipfTrace(options.rows), DriftingTrace(options.rows)};
  if (!options.ratings.empty()) {
    LARDER_ASSIGN_OR_RETURN(traces.emplace_back(), MovieLensTrace(options.ratings));
  }
  TextTable table = {
      {"Trace", "Cache", "Slots", "LRU", "Larder", "Belady", "Index bytes a slot, dense", "Keyed"}};
  ProgressLine progress;
  for (const IdTrace& trace : traces) {
    progress.Show("Replaying " + trace.name);
    const int64_t in_budget =
        trace.rows * kRowSize / (kRowSize + ps::Shard::OverheadOfSlot(/*wide_ids=*/false));
    for (const auto& [cache, rows] :
         {std::pair("10% of the rows", trace.rows), {"10% of the bytes", in_budget}}) {
      const int64_t slots = std::max<int64_t>(rows / 10, 1);
      LARDER_ASSIGN_OR_RETURN(const double hit_rate, Replay(trace, slots));
      table.push_back({trace.name, cache, absl::StrCat(slots),
                       FormatPercent(LruHitRate(trace.ids, trace.warm_up, slots)),
                       FormatPercent(hit_rate),
                       FormatPercent(BeladyHitRate(trace.ids, trace.warm_up, slots)),
                       IndexBytesPerSlot(slots, /*wide_ids=*/false),
                       IndexBytesPerSlot(slots, /*wide_ids=*/true)});
    }
  }
  return table;
}

}  // namespace larder
