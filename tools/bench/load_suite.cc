#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/work_folder.h"
#include "flow/model/runtime.h"
#include "flow/reference/onnx_runtime.h"
#include "flow/synthetic/dlrm.h"
#include "ps/cache_size.h"
#include "tools/bench/harness/measure.h"
#include "tools/bench/suites.h"
#include "tools/cli/progress.h"

namespace larder {
namespace {

constexpr int kMinLoadRounds = 3;

// One model under one cache size, with its times.
struct LoadCase {
  DlrmSpec spec;
  CacheSize cache;
  std::vector<double> cold;
  std::vector<double> warm;
  std::vector<double> reference;
};

// TimeLarder and TimeReference both leave teardown out of their times.
absl::Status TimeLarder(const std::string& path, const RuntimeOptions& options,
                        CacheOutcome expected, std::vector<double>& times) {
  LoadReport report;
  const Stopwatch watch;
  LARDER_ASSIGN_OR_RETURN(const auto runtime, Runtime::Create(options));
  LARDER_ASSIGN_OR_RETURN(const auto model, runtime->Load(path, {}, &report));
  times.push_back(watch.seconds());
  if (report.compile_cache != expected || report.function_cache_hit) {
    return absl::InternalError("a cold load hit a cache, or a warm one missed");
  }
  if (std::ranges::any_of(model->Tables(), &TableReport::cached) ==
      options.device_cache.is_auto()) {
    return absl::FailedPreconditionError("the tables were not placed as planned; change --rows");
  }
  return absl::OkStatus();
}

absl::Status TimeReference(const std::string& path, int threads, std::vector<double>& times) {
  const Stopwatch watch;
  LARDER_ASSIGN_OR_RETURN(const auto session, OnnxRuntimeSession::Create(path, threads));
  times.push_back(watch.seconds());
  return absl::OkStatus();
}

std::string PathOf(const DlrmSpec& spec, const WorkFolder& folder) {
  return folder.PathOf(absl::StrCat("dlrm_bags_", spec.rows, ".onnx"));
}

absl::Status TimeOnce(LoadCase& load, int threads, const WorkFolder& folder) {
  const std::string path = PathOf(load.spec, folder);
  LARDER_ASSIGN_OR_RETURN(const WorkFolder empty_cache, WorkFolder::Create(folder.path()));
  const RuntimeOptions options = {
      .threads = threads, .device_cache = load.cache, .cache_dir = empty_cache.path()};
  LARDER_RETURN_IF_ERROR(TimeLarder(path, options, CacheOutcome::kMiss, load.cold));
  LARDER_RETURN_IF_ERROR(TimeLarder(path, options, CacheOutcome::kHit, load.warm));
  return TimeReference(path, threads, load.reference);
}

std::vector<std::string> Summary(const LoadCase& load) {
  const double cold = Percentile(load.cold, 50);
  const double warm = Percentile(load.warm, 50);
  const double reference = Percentile(load.reference, 50);
  return {absl::StrCat(load.spec.rows),  load.cache.is_auto() ? "resident" : "cached",
          FormatMilliseconds(cold),      FormatMilliseconds(warm),
          FormatMilliseconds(reference), FormatRatio(cold / warm),
          FormatRatio(reference / warm), absl::StrCat(load.warm.size())};
}

}  // namespace

absl::StatusOr<TextTable> LoadSuite(const BenchOptions& options) {
  const DlrmSpec large = {.bags = true, .rows = options.rows};
  const DlrmSpec small = {.bags = true, .rows = (options.rows + 9) / 10};
  const CacheSize cache = CacheSize::Bytes(small.TableBytes() / 10);
  std::array<LoadCase, 4> cases = {
      {{small, cache}, {large, cache}, {small, CacheSize()}, {large, CacheSize()}}};

  ProgressLine progress;
  progress.Show("Generating dlrm_bags");
  LARDER_ASSIGN_OR_RETURN(const WorkFolder folder, WorkFolder::Create(options.work_dir));
  for (const DlrmSpec& spec : {small, large})
    LARDER_RETURN_IF_ERROR(WriteDlrm(spec, PathOf(spec, folder)));
  progress.Show("Timing loads");
  const Stopwatch watch;
  for (int round = 0; round < kMinLoadRounds || watch.seconds() < options.seconds * cases.size();
       ++round) {
    for (LoadCase& load : cases) LARDER_RETURN_IF_ERROR(TimeOnce(load, options.threads, folder));
  }
  TextTable table = {{"Rows", "Tables", "Cold ms", "Warm ms", "ONNX Runtime ms", "Cold / warm",
                      "ONNX Runtime / warm", "Loads"}};
  for (const LoadCase& load : cases) table.push_back(Summary(load));
  return table;
}

}  // namespace larder
