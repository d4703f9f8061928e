// The suites that time larder-run with a 10% cache, for each workload and for each kind of store.

#include <unistd.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "flow/io/batches/open.h"
#include "flow/io/formats/npy/npy.h"
#include "flow/model/import_tables.h"
#include "flow/model/score/score.h"
#include "ps/store/rocksdb/backend.h"
#include "ps/store/valkey/backend.h"
#include "tools/bench/cached/cached_suites.h"
#include "tools/bench/cached/placement.h"
#include "tools/bench/cached/steady_model.h"
#include "tools/bench/harness/disk_rate.h"
#include "tools/bench/harness/jobs.h"
#include "tools/bench/harness/measure.h"
#include "tools/cli/process.h"
#include "tools/cli/progress.h"

namespace larder {
namespace {

// The medians, over the rounds, for a batch in the second half of the requests.
struct SteadyRun {
  double resident_seconds = 0;
  double cached_seconds = 0;
  double pread_seconds = 0;
  double misses = 0;
  double hit_rate = 0;
};

// Times larder-run with a 10% cache against the same scoring loop on resident tables. The resident
// model stays in this process, because a new process would spend part of its run on loading the
// tables, and that would flatter the cache.
class RunAgainstResident {
 public:
  RunAgainstResident(const Workload& workload, std::shared_ptr<const Model> resident,
                     const BenchOptions& options, const WorkFolder& scratch)
      : workload_(workload), resident_(std::move(resident)), options_(options), scratch_(scratch) {}

  // `flags` are added to larder-run's. Fails unless both sides give the same bits.
  absl::StatusOr<SteadyRun> Time(const std::vector<std::string>& flags) const {
    std::vector<double> resident;
    std::vector<double> cached;
    std::vector<double> preads;
    Stretch steady;
    LARDER_RETURN_IF_ERROR(RepeatFor(options_.seconds, [&] {
      LARDER_ASSIGN_OR_RETURN(preads.emplace_back(), PreadSeconds(FileOfTables(workload_.model),
                                                                  MeanRowBytes(*resident_)));
      LARDER_ASSIGN_OR_RETURN(steady, RunCached(flags));
      cached.push_back(steady.seconds_per_batch());
      LARDER_ASSIGN_OR_RETURN(resident.emplace_back(), RunResident(steady.first_batch));
      return absl::OkStatus();
    }));
    LARDER_RETURN_IF_ERROR(CheckSameOutputs());
    const auto fetches = static_cast<double>(steady.fetches);
    return SteadyRun{.resident_seconds = Percentile(resident, 50),
                     .cached_seconds = Percentile(cached, 50),
                     .pread_seconds = Percentile(preads, 50),
                     .misses = fetches / static_cast<double>(steady.batches),
                     .hit_rate = 1 - fetches / static_cast<double>(steady.lookups)};
  }

 private:
  Location OutputOf(std::string_view side) const {
    return {scratch_.PathOf(absl::StrCat(workload_.name, "_", side, "/")), FileKind::kNpyFolder};
  }

  absl::StatusOr<Stretch> RunCached(const std::vector<std::string>& flags) const {
    LARDER_ASSIGN_OR_RETURN(const std::string binary, PathBesideThisBinary("larder-run"));
    const std::string report = scratch_.PathOf("stats.json");
    std::vector<std::string> command = {binary,
                                        workload_.model,
                                        "--input=" + workload_.requests,
                                        "--output=" + OutputOf("cached").path,
                                        "--stats=" + report,
                                        "--cache_dir=" + scratch_.PathOf("compiled"),
                                        "--device_cache=10%",
                                        absl::StrCat("--batch_size=", workload_.batch_size),
                                        absl::StrCat("--threads=", options_.threads)};
    command.insert(command.end(), flags.begin(), flags.end());
    LARDER_RETURN_IF_ERROR(RunJob(command).status());
    LARDER_ASSIGN_OR_RETURN(const RunStats stats, ReadStats(report));
    LARDER_RETURN_IF_ERROR(CheckPlacement(stats, "cached"));
    return Stretch::Of(stats, 0.5, 1);
  }

  // Returns the seconds for a batch. The first fifth wakes the threads, and is not counted.
  absl::StatusOr<double> RunResident(int64_t first_batch) const {
    LARDER_ASSIGN_OR_RETURN(const auto source, OpenRequests(workload_, resident_));
    for (int64_t i = 0; i < first_batch; ++i) LARDER_RETURN_IF_ERROR(source->Next().status());
    LARDER_ASSIGN_OR_RETURN(const auto sink,
                            CreateSink(OutputOf("resident"), resident_->signature(), {}));
    JobObserver silent;
    RunStats stats;
    LARDER_RETURN_IF_ERROR(ScoreAll(*resident_, *source, *sink, silent, &stats).status());
    LARDER_RETURN_IF_ERROR(sink->Commit());
    LARDER_ASSIGN_OR_RETURN(const Stretch stretch, Stretch::Of(stats, 0.2, 1));
    return stretch.seconds_per_batch();
  }

  // The resident side has scored only the end of the requests.
  absl::Status CheckSameOutputs() const {
    const auto read = [&](std::string_view side, const TensorSpec& spec) -> absl::StatusOr<Tensor> {
      LARDER_ASSIGN_OR_RETURN(const NpyReader file,
                              NpyReader::Open(OutputOf(side).Files({spec})[0]));
      return file.ReadAll(file.type());
    };
    for (const TensorSpec& spec : resident_->signature().outputs) {
      LARDER_ASSIGN_OR_RETURN(const Tensor all, read("cached", spec));
      LARDER_ASSIGN_OR_RETURN(const Tensor end, read("resident", spec));
      if (!all.bytes().ends_with(end.bytes()))
        return absl::InternalError(absl::StrCat("the answers differ in ", spec.name));
    }
    return absl::OkStatus();
  }

  const Workload& workload_;
  const std::shared_ptr<const Model> resident_;
  const BenchOptions& options_;
  const WorkFolder& scratch_;
};

absl::Status TimeMisses(const Workload& workload, const BenchOptions& options,
                        const WorkFolder& scratch, TextTable& table) {
  ProgressLine progress;
  progress.Show("Timing " + workload.name);
  LARDER_ASSIGN_OR_RETURN(const auto resident, LoadResident(workload, options.threads));
  LARDER_ASSIGN_OR_RETURN(const SteadyRun run,
                          RunAgainstResident(workload, resident, options, scratch).Time({}));
  const double floor = run.resident_seconds + run.misses * run.pread_seconds / options.threads;
  table.push_back({workload.name, absl::StrCat(workload.batch_size), FormatPercent(run.hit_rate),
                   absl::StrFormat("%.0f", run.misses), FormatMilliseconds(run.resident_seconds),
                   FormatMilliseconds(run.cached_seconds),
                   FormatPercent(run.resident_seconds / run.cached_seconds),
                   absl::StrFormat("%.0f", 1e9 * run.pread_seconds), FormatMilliseconds(floor),
                   FormatPercent(run.resident_seconds / floor),
                   FormatRatio(run.cached_seconds / floor)});
  return absl::OkStatus();
}

// Times dlrm with its misses coming from one store after another.
class MissSources {
 public:
  MissSources(const BenchOptions& options, const WorkFolder& scratch, const DlrmSpec& spec,
              const Workload& dlrm, std::shared_ptr<const Model> resident)
      : options_(options),
        scratch_(scratch),
        spec_(spec),
        dlrm_(dlrm),
        resident_(std::move(resident)) {}

  absl::Status AddModelFile(TextTable& table) const { return Add("file", nullptr, {}, table); }

  absl::Status AddStore(const std::string& name, const std::string& uri, TextTable& table) const {
    ProgressLine progress;
    progress.Show("Importing dlrm into " + name);
    LARDER_ASSIGN_OR_RETURN(
        const ps::Store store,
        ps::Store::Open(uri, {ps::RocksDbBackend(), ps::ValkeyBackend()}, {.create = true}));
    const std::string own_namespace = absl::StrCat("larder_bench_", getpid());
    LARDER_ASSIGN_OR_RETURN(const ps::Generation generation,
                            ImportTables(dlrm_.model, store, {.store_namespace = own_namespace}));
    progress.Clear();
    absl::Status status = Add(name, std::make_shared<ps::Store>(store), own_namespace, table);
    status.Update(store.Drop(own_namespace, generation.number));
    return status;
  }

 private:
  absl::Status Add(const std::string& name, const std::shared_ptr<const ps::Store>& store,
                   const std::string& store_namespace, TextTable& table) const {
    ProgressLine progress;
    progress.Show("Timing " + name);
    std::vector<std::string> flags;
    if (store != nullptr)
      flags = {"--store=" + store->uri(), "--store_namespace=" + store_namespace};
    LARDER_ASSIGN_OR_RETURN(const SteadyRun run,
                            RunAgainstResident(dlrm_, resident_, options_, scratch_).Time(flags));

    LARDER_ASSIGN_OR_RETURN(
        SteadyModel cached,
        SteadyModel::Load(
            dlrm_.model, spec_, dlrm_.batch_size,
            {.threads = options_.threads, .device_cache = CacheSize::Percent(10), .store = store},
            {.store_namespace = store_namespace}));
    BlockTimings plain;
    BlockTimings ahead;
    LARDER_RETURN_IF_ERROR(RepeatFor(options_.seconds, [&] {
      LARDER_RETURN_IF_ERROR(cached.TimeBlock(/*look_ahead=*/false, plain));
      return cached.TimeBlock(/*look_ahead=*/true, ahead);
    }));
    table.push_back(
        {name, absl::StrCat(dlrm_.batch_size), FormatPercent(run.hit_rate),
         FormatMilliseconds(run.resident_seconds), FormatMilliseconds(run.cached_seconds),
         FormatPercent(run.resident_seconds / run.cached_seconds),
         FormatMilliseconds(plain.median_seconds()), FormatMilliseconds(ahead.median_seconds()),
         FormatRatio(plain.median_seconds() / ahead.median_seconds())});
    return absl::OkStatus();
  }

  const BenchOptions& options_;
  const WorkFolder& scratch_;
  const DlrmSpec& spec_;
  const Workload& dlrm_;
  const std::shared_ptr<const Model> resident_;
};

}  // namespace

absl::StatusOr<TextTable> MissesSuite(const BenchOptions& options) {
  LARDER_ASSIGN_OR_RETURN(const Workloads workloads, Workloads::Create(options));
  TextTable table = {{"Model", "Batch", "Hit rate", "Misses a batch", "Resident ms", "Cached ms",
                      "Speed", "pread ns", "Floor ms", "Floor's speed", "Cached / floor"}};
  LARDER_RETURN_IF_ERROR(workloads.ForEach(
      [&](const Workload& each) { return TimeMisses(each, options, workloads.scratch(), table); }));
  return table;
}

absl::StatusOr<TextTable> MissSourcesSuite(const BenchOptions& options) {
  LARDER_ASSIGN_OR_RETURN(const Workloads workloads, Workloads::Create(options));
  const DlrmSpec spec = {.rows = options.rows};
  LARDER_ASSIGN_OR_RETURN(const Workload dlrm, workloads.Dlrm("dlrm", spec));
  LARDER_ASSIGN_OR_RETURN(auto resident, LoadResident(dlrm, options.threads));
  const MissSources sources(options, workloads.scratch(), spec, dlrm, std::move(resident));
  TextTable table = {{"Store", "Batch", "Hit rate", "Resident ms", "larder-run ms", "Speed",
                      "No lookahead ms", "Lookahead ms", "Gain"}};
  if (options.Chooses("file")) LARDER_RETURN_IF_ERROR(sources.AddModelFile(table));
  if (options.Chooses("rocksdb")) {
    LARDER_RETURN_IF_ERROR(
        sources.AddStore("rocksdb", "rocksdb:" + workloads.scratch().PathOf("store"), table));
  }
  if (options.Chooses("valkey") && !options.valkey.empty())
    LARDER_RETURN_IF_ERROR(sources.AddStore("valkey", options.valkey, table));
  return table;
}

}  // namespace larder
