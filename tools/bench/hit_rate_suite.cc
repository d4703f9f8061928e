#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "device/cpu/row_backend.h"
#include "flow/io/formats/csv/csv_reader.h"
#include "flow/synthetic/dlrm_requests.h"
#include "ps/embeddings.h"
#include "ps/internal/cache/slab.h"
#include "ps/store/memory_store.h"
#include "tools/bench/harness/measure.h"
#include "tools/bench/harness/replacement.h"
#include "tools/bench/suites.h"
#include "tools/cli/progress.h"

namespace larder {
namespace {

// With lookahead, ids are prefetched in blocks of (slots / kBlocksPerCache) ids, each while the
// previous block is looked up.
constexpr size_t kBlocksPerCache = 20;

struct IdTrace {
  size_t slots() const { return std::max<int64_t>(rows / 10, 1); }

  std::string name;
  int64_t rows = 0;
  std::vector<int64_t> ids;
  size_t warm_up = 0;
};

IdTrace ZipfTrace(int64_t rows) {
  const Tensor ids =
      DlrmRequests({.tables = 1, .rows = rows}, /*seed=*/1).NextBatch(rows * 15 / 2)[1];
  const absl::Span<int64_t> values = ids.values<int64_t>();
  return {"Zipf 1.05", rows, {values.begin(), values.end()}, values.size() / 3};
}

// The ids of the rated movies, renumbered from 0, in the order in which they were rated.
absl::StatusOr<IdTrace> MovieLensTrace(const std::string& path) {
  LARDER_ASSIGN_OR_RETURN(CsvReader file, CsvReader::Open(path, [](auto cells) {
                            return static_cast<int>(std::ranges::count(cells, "movieId"));
                          }));
  const std::vector<std::string>& header = file.header();
  const size_t movie = std::ranges::find(header, "movieId") - header.begin();
  const size_t time = std::ranges::find(header, "timestamp") - header.begin();
  std::map<std::string, int64_t> numbers;
  std::multimap<int64_t, int64_t> by_time;
  while (std::max(movie, time) < header.size()) {
    LARDER_ASSIGN_OR_RETURN(const bool more, file.Next());
    if (!more) break;
    int64_t seconds = 0;
    if (!absl::SimpleAtoi(file.cells()[time], &seconds))
      return absl::InvalidArgumentError(
          absl::StrCat(path, ": line ", file.line(), ": no timestamp"));
    by_time.emplace(
        seconds,
        numbers.try_emplace(std::string(file.cells()[movie]), numbers.size()).first->second);
  }
  if (by_time.empty())
    return absl::InvalidArgumentError(path + ": no rows with a movieId and a timestamp");
  IdTrace trace{"MovieLens", std::ssize(numbers)};
  for (const auto& [seconds, number] : by_time) trace.ids.push_back(number);
  return trace;
}

struct Rates {
  double unfetched = 0;  // Lookups less the rows read from the store, as a share of the lookups.
  double ready = 0;      // The share of lookups that did not wait for the store.
};

// Replays the trace through the real row cache, one id at a time.
absl::StatusOr<Rates> Replay(const IdTrace& trace, bool look_ahead) {
  ThreadPool pool(1);
  LARDER_ASSIGN_OR_RETURN(const Device device, OpenDevice("cpu", {CpuRowBackend()}, pool));
  const auto slot_cost = int64_t{sizeof(float)} + ps::Slab::kSlotOverhead;
  LARDER_ASSIGN_OR_RETURN(
      const auto cache,
      ps::RowCache::Create(*device.context, *device.row_kernels, pool,
                           {CacheSize::Bytes(static_cast<int64_t>(trace.slots()) * slot_cost)}));
  const auto zeros = std::make_shared<std::vector<float>>(trace.rows);
  LARDER_ASSIGN_OR_RETURN(const auto store, ps::OpenMemoryStore({.rows = trace.rows, .width = 1},
                                                                {zeros, zeros->data()}));
  // Substituting zeros for unknown ids forces the table to be cached, however narrow it is.
  LARDER_ASSIGN_OR_RETURN(
      const auto embeddings,
      ps::Embeddings::OpenToRead(
          *cache, {{.store = store, .unknown_ids = {ps::UnknownIds::Action::kZeros}}}));
  const ps::EmbeddingTable& table = embeddings->table(0);

  const absl::Span<const int64_t> ids = trace.ids;
  const size_t block = trace.slots() / kBlocksPerCache + 1;
  ps::TableStats start;
  for (size_t i = 0; i < ids.size(); ++i) {
    if (i == trace.warm_up) start = table.stats();
    if (look_ahead && i % block == 0 && i + block < ids.size()) {
      table.Prefetch(ids.subspan(i + block, block));
      cache->WaitUntilIdle();
    }
    float row = 0;
    LARDER_RETURN_IF_ERROR(table.Lookup({ids[i]}, {&row, 1}));
  }
  const ps::TableStats end = table.stats();
  const auto lookups = static_cast<double>(end.lookups - start.lookups);
  return Rates{1 - static_cast<double>(end.store_reads - start.store_reads) / lookups,
               static_cast<double>(end.device_hits - start.device_hits) / lookups};
}

double BookkeepingPerSlot(size_t slots) {
  ps::Slab slab(/*record_size=*/0);
  slab.AddChunk(Buffer(), static_cast<uint32_t>(slots));
  return static_cast<double>(slab.bookkeeping_size()) / static_cast<double>(slots);
}

}  // namespace

absl::StatusOr<TextTable> HitRateSuite(const BenchOptions& options) {
  std::vector<IdTrace> traces = {ZipfTrace(options.rows)};
  if (!options.ratings.empty()) {
    LARDER_ASSIGN_OR_RETURN(traces.emplace_back(), MovieLensTrace(options.ratings));
  }
  TextTable table = {{"Trace", "Slots", "LRU", "Larder", "With lookahead", "Ready in time",
                      "Belady", "Bytes of index a slot"}};
  ProgressLine progress;
  for (const IdTrace& trace : traces) {
    progress.Show("Replaying " + trace.name);
    LARDER_ASSIGN_OR_RETURN(const Rates plain, Replay(trace, /*look_ahead=*/false));
    LARDER_ASSIGN_OR_RETURN(const Rates ahead, Replay(trace, /*look_ahead=*/true));
    table.push_back({trace.name, absl::StrCat(trace.slots()),
                     FormatPercent(LruHitRate(trace.ids, trace.warm_up, trace.slots())),
                     FormatPercent(plain.unfetched), FormatPercent(ahead.unfetched),
                     FormatPercent(ahead.ready),
                     FormatPercent(BeladyHitRate(trace.ids, trace.warm_up, trace.slots())),
                     absl::StrFormat("%.1f", BookkeepingPerSlot(trace.slots()))});
  }
  return table;
}

}  // namespace larder
