// The suites that time dlrm with cached tables in this process.

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/atomic_file.h"
#include "base/status.h"
#include "device/sim/backend.h"
#include "flow/io/formats/plot.h"
#include "tools/bench/cached/cached_suites.h"
#include "tools/bench/cached/steady_model.h"
#include "tools/bench/harness/disk_rate.h"
#include "tools/bench/harness/measure.h"
#include "tools/bench/workloads/workloads.h"
#include "tools/cli/progress.h"

namespace larder {
namespace {

const CacheSize kTenPercent = CacheSize::Percent(10);

// The generated model's files, which last as long as a suite runs.
class GeneratedDlrm {
 public:
  static absl::StatusOr<GeneratedDlrm> Create(const BenchOptions& options) {
    LARDER_ASSIGN_OR_RETURN(Workloads workloads, Workloads::Create(options));
    GeneratedDlrm dlrm(options, std::move(workloads));
    LARDER_ASSIGN_OR_RETURN(dlrm.path_, dlrm.workloads_.DlrmFile(dlrm.spec_));
    return dlrm;
  }

  const std::string& path() const { return path_; }
  int64_t batch_size() const { return options_.largest_batch_size(); }
  int64_t row_size() const { return spec_.width * int64_t{sizeof(float)}; }

  absl::StatusOr<SteadyModel> Load(RuntimeOptions runtime) const {
    ProgressLine progress;
    progress.Show("Warming up a cache of " + runtime.device_cache.ToString());
    if (runtime.threads == 0) runtime.threads = options_.threads;
    return SteadyModel::Load(path(), spec_, batch_size(), std::move(runtime));
  }

  // Calls `round` at least once, and until the time is up.
  absl::Status Repeat(absl::FunctionRef<absl::Status()> round) const {
    ProgressLine progress;
    progress.Show("Timing");
    return RepeatFor(options_.seconds, round);
  }

 private:
  GeneratedDlrm(const BenchOptions& options, Workloads workloads)
      : options_(options), spec_{.rows = options.rows}, workloads_(std::move(workloads)) {}

  const BenchOptions& options_;
  DlrmSpec spec_;
  Workloads workloads_;
  std::string path_;
};

absl::StatusOr<SteadyModel> LoadOnSim(const GeneratedDlrm& dlrm, double copy_bytes_per_second) {
  return dlrm.Load({.device = "sim:0",
                    .backends = {SimBackend({.copy_bytes_per_second = copy_bytes_per_second})},
                    .device_cache = kTenPercent,
                    .host_cache = CacheSize::Bytes(0)});
}

}  // namespace

absl::StatusOr<TextTable> CallersSuite(const BenchOptions& options) {
  LARDER_ASSIGN_OR_RETURN(const GeneratedDlrm dlrm, GeneratedDlrm::Create(options));
  const int callers = std::max(options.threads, 2);
  TextTable table = {{"Tables", "Batch", "1 caller, batches a second",
                      absl::StrCat(callers, " callers"), "Ratio"}};
  for (const CacheSize& size : {CacheSize(), kTenPercent}) {
    LARDER_ASSIGN_OR_RETURN(SteadyModel model, dlrm.Load({.threads = 1, .device_cache = size}));
    std::vector<double> alone;
    std::vector<double> together;
    LARDER_RETURN_IF_ERROR(dlrm.Repeat([&] {
      LARDER_ASSIGN_OR_RETURN(alone.emplace_back(), model.TimeCallers(1));
      LARDER_ASSIGN_OR_RETURN(together.emplace_back(), model.TimeCallers(callers));
      return absl::OkStatus();
    }));
    const std::array rates = {Percentile(alone, 50), Percentile(together, 50)};
    table.push_back({size.is_auto() ? "resident" : "10% cache", absl::StrCat(dlrm.batch_size()),
                     absl::StrFormat("%.1f", rates[0]), absl::StrFormat("%.1f", rates[1]),
                     FormatRatio(rates[1] / rates[0])});
  }
  return table;
}

absl::StatusOr<TextTable> CacheSizeSuite(const BenchOptions& options) {
  LARDER_ASSIGN_OR_RETURN(const GeneratedDlrm dlrm, GeneratedDlrm::Create(options));
  LARDER_ASSIGN_OR_RETURN(SteadyModel resident, dlrm.Load({}));
  TextTable table = {{"Cache", "Batch", "Hit rate", "Resident ms", "Cached ms", "Speed",
                      "With lookahead ms", "Speed"}};
  Plot plot{"Cache size, as a share of the tables",
            {1, 2, 5, 10, 20},
            {{"Hit rate"}, {"Speed against resident tables"}, {"The same with lookahead"}}};
  for (const double percent : plot.x) {
    LARDER_ASSIGN_OR_RETURN(SteadyModel cached,
                            dlrm.Load({.device_cache = CacheSize::Percent(percent)}));
    BlockTimings whole;
    BlockTimings plain;
    BlockTimings ahead;
    LARDER_RETURN_IF_ERROR(dlrm.Repeat([&] {
      LARDER_RETURN_IF_ERROR(resident.TimeBlock(/*look_ahead=*/false, whole));
      LARDER_RETURN_IF_ERROR(cached.TimeBlock(/*look_ahead=*/false, plain));
      return cached.TimeBlock(/*look_ahead=*/true, ahead);
    }));
    const std::array shares = {plain.hit_rate(), whole.median_seconds() / plain.median_seconds(),
                               whole.median_seconds() / ahead.median_seconds()};
    for (size_t i = 0; i < shares.size(); ++i) plot.lines[i].y.push_back(100 * shares[i]);
    table.push_back({absl::StrCat(percent, "%"), absl::StrCat(dlrm.batch_size()),
                     FormatPercent(shares[0]), FormatMilliseconds(whole.median_seconds()),
                     FormatMilliseconds(plain.median_seconds()), FormatPercent(shares[1]),
                     FormatMilliseconds(ahead.median_seconds()), FormatPercent(shares[2])});
  }
  if (!options.plot.empty())
    LARDER_RETURN_IF_ERROR(WriteFileAtomically(options.plot, plot.ToSvg()));
  return table;
}

absl::StatusOr<TextTable> DirectIoSuite(const BenchOptions& options) {
  LARDER_ASSIGN_OR_RETURN(const GeneratedDlrm dlrm, GeneratedDlrm::Create(options));
  const auto measure_disk = [&] {
    return RandomReadRate(FileOfTables(dlrm.path()), options.threads,
                          std::min(options.seconds, 0.5));
  };
  if (const absl::Status status = measure_disk().status(); !status.ok())
    return TextTable{{"Not measured"}, {std::string(status.message())}};
  LARDER_ASSIGN_OR_RETURN(SteadyModel model,
                          dlrm.Load({.device_cache = kTenPercent, .direct_io = true}));
  std::array<BlockTimings, 2> all_timings;
  std::vector<double> disk_rates;
  LARDER_RETURN_IF_ERROR(dlrm.Repeat([&] {
    LARDER_ASSIGN_OR_RETURN(disk_rates.emplace_back(), measure_disk());
    LARDER_RETURN_IF_ERROR(model.TimeBlock(/*look_ahead=*/false, all_timings[0]));
    return model.TimeBlock(/*look_ahead=*/true, all_timings[1]);
  }));
  const double disk = Percentile(disk_rates, 50);
  TextTable table = {
      {"Lookahead", "Batch", "ms", "Rows fetched a second", "The disk's reads a second", "Share"}};
  for (const bool look_ahead : {false, true}) {
    const BlockTimings& timings = all_timings[look_ahead ? 1 : 0];
    const double rate = static_cast<double>(timings.fetches) /
                        static_cast<double>(timings.batches) / timings.median_seconds();
    table.push_back({look_ahead ? "yes" : "no", absl::StrCat(dlrm.batch_size()),
                     FormatMilliseconds(timings.median_seconds()), absl::StrFormat("%.0f", rate),
                     absl::StrFormat("%.0f", disk), FormatPercent(rate / disk)});
  }
  return table;
}

absl::StatusOr<TextTable> PrefetchSuite(const BenchOptions& options) {
  LARDER_ASSIGN_OR_RETURN(const GeneratedDlrm dlrm, GeneratedDlrm::Create(options));
  LARDER_ASSIGN_OR_RETURN(SteadyModel fast, LoadOnSim(dlrm, 0));
  BlockTimings trial;
  for (int i = 0; i < 3; ++i) LARDER_RETURN_IF_ERROR(fast.TimeBlock(/*look_ahead=*/true, trial));
  // The bytes that a batch copies to the device: the missing rows with their addresses, and an
  // address for each lookup.
  const auto bytes =
      static_cast<double>(trial.fetches * (dlrm.row_size() + 8) + trial.lookups * 8) /
      static_cast<double>(trial.batches);
  const double copy_seconds = trial.median_seconds();
  LARDER_ASSIGN_OR_RETURN(SteadyModel slow, LoadOnSim(dlrm, bytes / copy_seconds));

  std::array<BlockTimings, 2> free_copies;
  std::array<BlockTimings, 2> slow_copies;
  LARDER_RETURN_IF_ERROR(dlrm.Repeat([&] {
    for (const int ahead : {0, 1}) {
      LARDER_RETURN_IF_ERROR(fast.TimeBlock(ahead == 1, free_copies[ahead]));
      LARDER_RETURN_IF_ERROR(slow.TimeBlock(ahead == 1, slow_copies[ahead]));
    }
    return absl::OkStatus();
  }));
  TextTable table = {{"Lookahead", "Batch", "Copies ms", "Batch with instant copies ms",
                      "With slow copies ms", "Hidden"}};
  for (const int ahead : {0, 1}) {
    const double instant = free_copies[ahead].median_seconds();
    const double slowed = slow_copies[ahead].median_seconds();
    table.push_back({ahead == 1 ? "yes" : "no", absl::StrCat(dlrm.batch_size()),
                     FormatMilliseconds(copy_seconds), FormatMilliseconds(instant),
                     FormatMilliseconds(slowed),
                     FormatPercent(1 - (slowed - instant) / copy_seconds)});
  }
  return table;
}

}  // namespace larder
