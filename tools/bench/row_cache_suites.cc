// The suites that time the benchmark model with cached tables.

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/atomic_file.h"
#include "base/status.h"
#include "base/work_folder.h"
#include "device/sim/backend.h"
#include "flow/io/formats/plot.h"
#include "tools/bench/harness/disk_rate.h"
#include "tools/bench/harness/measure.h"
#include "tools/bench/steady_model.h"
#include "tools/bench/suites.h"
#include "tools/cli/progress.h"

namespace larder {
namespace {

const CacheSize kTenPercent = CacheSize::Percent(10);

// The generated model's files, which last as long as a suite runs.
class GeneratedDlrm {
 public:
  static absl::StatusOr<GeneratedDlrm> Create(const BenchOptions& options) {
    if (options.batch_sizes.empty()) return absl::InvalidArgumentError("--batch_sizes is empty");
    LARDER_ASSIGN_OR_RETURN(WorkFolder folder, WorkFolder::Create(options.work_dir));
    GeneratedDlrm dlrm(options, std::move(folder));
    ProgressLine progress;
    progress.Show("Generating dlrm");
    LARDER_RETURN_IF_ERROR(WriteDlrm(dlrm.spec_, dlrm.path()));
    return dlrm;
  }

  std::string path() const { return folder_.PathOf("dlrm.onnx"); }
  // The file that has the tables.
  std::string rows_path() const {
    return File::Open(path() + ".data").ok() ? path() + ".data" : path();
  }
  int64_t batch_size() const { return std::ranges::max(options_.batch_sizes); }
  int64_t row_size() const { return spec_.width * int64_t{sizeof(float)}; }

  absl::StatusOr<SteadyModel> Load(RuntimeOptions runtime) const {
    ProgressLine progress;
    progress.Show("Warming up a cache of " + runtime.device_cache.ToString());
    runtime.threads = options_.threads;
    return SteadyModel::Load(path(), spec_, batch_size(), std::move(runtime));
  }

  // Calls `round` at least once, and until the time is up.
  absl::Status Repeat(absl::FunctionRef<absl::Status()> round) const {
    ProgressLine progress;
    progress.Show("Timing");
    const Stopwatch watch;
    do {
      LARDER_RETURN_IF_ERROR(round());
    } while (watch.seconds() < options_.seconds);
    return absl::OkStatus();
  }

 private:
  GeneratedDlrm(const BenchOptions& options, WorkFolder folder)
      : options_(options), spec_{.rows = options.rows}, folder_(std::move(folder)) {}

  const BenchOptions& options_;
  DlrmSpec spec_;
  WorkFolder folder_;
};

// Resident tables come into memory in the background, and are read from the file until then.
absl::Status AwaitResidence(const GeneratedDlrm& dlrm, SteadyModel& resident) {
  BlockTimings unused;
  return dlrm.Repeat([&] { return resident.TimeBlock(/*look_ahead=*/false, unused); });
}

absl::StatusOr<SteadyModel> LoadOnSim(const GeneratedDlrm& dlrm, double copy_bytes_per_second) {
  return dlrm.Load({.device = "sim:0",
                    .backends = {SimBackend({.copy_bytes_per_second = copy_bytes_per_second})},
                    .device_cache = kTenPercent,
                    .host_cache = CacheSize::Bytes(0)});
}

}  // namespace

absl::StatusOr<TextTable> CacheSizeSuite(const BenchOptions& options) {
  LARDER_ASSIGN_OR_RETURN(const GeneratedDlrm dlrm, GeneratedDlrm::Create(options));
  LARDER_ASSIGN_OR_RETURN(SteadyModel resident, dlrm.Load({}));
  LARDER_RETURN_IF_ERROR(AwaitResidence(dlrm, resident));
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
    return RandomReadRate(dlrm.rows_path(), options.threads, std::min(options.seconds, 0.5));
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
