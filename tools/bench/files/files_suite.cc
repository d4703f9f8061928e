#include "tools/bench/files/files_suite.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "base/work_folder.h"
#include "flow/io/batches/open.h"
#include "flow/model/model.h"
#include "flow/model/report/stats.h"
#include "flow/model/runtime.h"
#include "flow/model/score/score.h"
#include "flow/synthetic/dlrm.h"
#include "flow/synthetic/dlrm_files.h"
#include "tools/bench/harness/jobs.h"
#include "tools/bench/harness/measure.h"
#include "tools/cli/process.h"
#include "tools/cli/progress.h"

namespace larder {
namespace {

constexpr int64_t kBatchSize = kDefaultBatchSize;
// The rows of the shorter file, for each second of --seconds.
constexpr double kRowsPerSecond = 2048;
constexpr int64_t kMinRows = 10;
// With tables this small, the reader accounts for most of the memory that is measured.
constexpr int64_t kSmallTableRows = 100;

struct Format {
  std::string_view name;
  std::string_view ending;
};

// The first format is the baseline for the others.
constexpr std::array kFormats = {
    Format{".npy", "/"},   Format{"Parquet", ".parquet"},   Format{"Arrow", ".arrow"},
    Format{"CSV", ".csv"}, Format{"CSV, zstd", ".csv.zst"}, Format{"JSON Lines", ".jsonl"}};

// One input file, and its measurements.
struct TimedFile {
  std::string input;
  std::string output;
  int64_t rows = 0;
  std::vector<double> seconds;
  std::vector<double> cpu_seconds;
  double peak_bytes = 0;
};

// For each format, the shorter file and then the longer.
using TimedFiles = std::array<std::array<TimedFile, 2>, kFormats.size()>;

absl::Status Generate(const DlrmSpec& spec, const std::string& model, const TimedFiles& cases) {
  for (const auto& files : cases) {
    for (const TimedFile& file : files)
      LARDER_RETURN_IF_ERROR(WriteDlrmRequests(spec, file.rows, file.input));
  }
  return WriteDlrm(spec, model);
}

absl::Status MeasureMemory(const std::string& model, int threads, TimedFile& file) {
  LARDER_ASSIGN_OR_RETURN(const std::string binary, PathBesideThisBinary("larder-run"));
  const std::string report = model + ".stats";
  LARDER_RETURN_IF_ERROR(
      RunJob({binary, model, "--input=" + file.input, "--output=" + file.output,
              "--stats=" + report, "--cache_dir=off", absl::StrCat("--threads=", threads),
              absl::StrCat("--batch_size=", kBatchSize)})
          .status());
  LARDER_ASSIGN_OR_RETURN(const RunStats stats, ReadStats(report));
  file.peak_bytes = static_cast<double>(stats.peak_rss_bytes());
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<BatchSource>> Read(const std::string& path,
                                                  const Signature& signature) {
  LARDER_ASSIGN_OR_RETURN(const Location place, Location::ForInput(path));
  return OpenSource(place, signature, {.batch_size = kBatchSize});
}

// Times the work from opening the input to writing the last row. The commit is left out, because
// syncing the output would time the disk.
absl::Status TimeOnce(const Model& model, TimedFile& file) {
  LetThreadsSettle();
  const std::clock_t cpu_start = std::clock();
  const Stopwatch watch;
  LARDER_ASSIGN_OR_RETURN(const auto source, Read(file.input, model.signature()));
  LARDER_ASSIGN_OR_RETURN(const Location place, Location::ForOutput(file.output, FileKind::kTable));
  LARDER_ASSIGN_OR_RETURN(const auto sink, CreateSink(place, model.signature(), {}));
  JobObserver silent;
  LARDER_RETURN_IF_ERROR(ScoreAll(model, *source, *sink, silent).status());
  file.seconds.push_back(watch.seconds());
  file.cpu_seconds.push_back(static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC);
  return sink->Commit();
}

absl::StatusOr<std::vector<float>> ScoresIn(const Model& model, const TimedFile& file) {
  LARDER_ASSIGN_OR_RETURN(const auto source,
                          Read(file.output, {.inputs = model.signature().outputs}));
  std::vector<float> scores;
  while (true) {
    LARDER_ASSIGN_OR_RETURN(const std::optional<Batch> batch, source->Next());
    if (!batch.has_value()) return scores;
    const absl::Span<float> part = batch->inputs[0].values<float>();
    scores.insert(scores.end(), part.begin(), part.end());
  }
}

absl::Status CheckScores(const Model& model, const TimedFiles& cases) {
  LARDER_ASSIGN_OR_RETURN(const std::vector<float> expected, ScoresIn(model, cases[0][1]));
  for (const auto& [shorter, longer] : cases) {
    LARDER_ASSIGN_OR_RETURN(const std::vector<float> scores, ScoresIn(model, longer));
    if (std::ssize(scores) == longer.rows && scores == expected) continue;
    return absl::InternalError(absl::StrCat(longer.output, ": has other scores than the arrays'"));
  }
  return absl::OkStatus();
}

absl::Status TimeAll(const std::string& path, const BenchOptions& options, TimedFiles& cases) {
  LARDER_ASSIGN_OR_RETURN(const auto runtime, Runtime::Create({.threads = options.threads}));
  LARDER_ASSIGN_OR_RETURN(const auto model, runtime->Load(path));
  // The first run is not counted, because the tables are still being copied into memory.
  TimedFile warm_up = cases[0][1];
  LARDER_RETURN_IF_ERROR(TimeOnce(*model, warm_up));
  const Stopwatch watch;
  do {
    for (auto& files : cases) {
      for (TimedFile& file : files) LARDER_RETURN_IF_ERROR(TimeOnce(*model, file));
    }
  } while (watch.seconds() < options.seconds * kFormats.size());
  return CheckScores(*model, cases);
}

TextTable Summary(const TimedFiles& cases) {
  TextTable table = {{"In and out", "Rows", "Rows a second", "Of .npy's", "CPU us a row",
                      "Time / a tenth's", "Peak MiB", "Memory / a tenth's"}};
  const double yardstick = Percentile(cases[0][1].seconds, 50);
  for (size_t i = 0; i < cases.size(); ++i) {
    const auto& [shorter, longer] = cases[i];
    const auto rows = static_cast<double>(longer.rows);
    const double seconds = Percentile(longer.seconds, 50);
    table.push_back({std::string(kFormats[i].name), absl::StrCat(longer.rows),
                     absl::StrFormat("%.0f", rows / seconds), FormatPercent(yardstick / seconds),
                     absl::StrFormat("%.2f", 1e6 * Percentile(longer.cpu_seconds, 50) / rows),
                     FormatRatio(seconds / Percentile(shorter.seconds, 50)),
                     absl::StrFormat("%.1f", longer.peak_bytes / (1 << 20)),
                     FormatRatio(longer.peak_bytes / shorter.peak_bytes)});
  }
  return table;
}

}  // namespace

absl::StatusOr<TextTable> FilesSuite(const BenchOptions& options) {
  LARDER_ASSIGN_OR_RETURN(const WorkFolder folder, WorkFolder::Create(options.work_dir));
  const std::string model = folder.PathOf("dlrm.onnx");
  const auto file_of = [&](int64_t rows, const Format& format) {
    return TimedFile{.input = folder.PathOf(absl::StrCat("in_", rows, format.ending)),
                     .output = folder.PathOf(absl::StrCat("out_", rows, format.ending)),
                     .rows = rows};
  };
  const int64_t rows = std::max(kMinRows, static_cast<int64_t>(options.seconds * kRowsPerSecond));
  TimedFiles cases;
  for (size_t i = 0; i < cases.size(); ++i) {
    cases[i] = {file_of(rows, kFormats[i]), file_of(10 * rows, kFormats[i])};
  }

  ProgressLine progress;
  progress.Show("Measuring memory");
  LARDER_RETURN_IF_ERROR(Generate({.rows = kSmallTableRows}, model, cases));
  for (auto& files : cases) {
    for (TimedFile& file : files)
      LARDER_RETURN_IF_ERROR(MeasureMemory(model, options.threads, file));
  }
  progress.Show("Generating dlrm and its requests");
  LARDER_RETURN_IF_ERROR(Generate({.rows = options.rows}, model, cases));
  progress.Show("Timing files");
  LARDER_RETURN_IF_ERROR(TimeAll(model, options, cases));
  return Summary(cases);
}

}  // namespace larder
