#include "tools/bench/train/training_suite.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/atomic_file.h"
#include "base/file.h"
#include "base/status.h"
#include "base/work_folder.h"
#include "flow/model/report/stats.h"
#include "flow/synthetic/dlrm.h"
#include "tools/bench/harness/jobs.h"
#include "tools/bench/harness/measure.h"
#include "tools/bench/python/python_packages.h"
#include "tools/bench/train/experts.h"
#include "tools/bench/workloads/workloads.h"
#include "tools/cli/process.h"

namespace larder {
namespace {

constexpr const char* kScript =
#include "tools/bench/train/torch_train.inc"
    ;
constexpr const char* kLargeTableScript =
#include "tools/bench/train/torch_large_table.inc"
    ;

struct Method {
  const char* optimizer;  // Of the tables.
  const char* dense_optimizer;
  const char* rate;
  double floats_per_weight;
};

constexpr Method kSgd = {"sgd", "sgd", "0.01", 1};
constexpr Method kAdagrad = {"adagrad", "adagrad", "0.001", 2};

Method RowWiseAdagrad(int64_t width) {
  return {"rowwise_adagrad", "adagrad", "0.001", 1 + 1 / static_cast<double>(width)};
}

// A workload whose requests have labels.
struct LabelledWorkload {
  int64_t BytesWith(const Method& method) const {
    return std::llround(static_cast<double>(table_bytes) * method.floats_per_weight);
  }

  Workload files;
  std::string labels;
  int64_t table_bytes = 0;
};

struct Outcome {
  double rows_per_second = 0;
  double mean_loss = 0;
  double whole_seconds = 0;
  double peak_rss_kib = 0;  // Only if the line has it.
  RunStats stats;
  int64_t output_bytes = 0;  // Of the trained model and the checkpoint.
};

// Runs a training command, and parses the "Epoch 1:" line that larder-train and the PyTorch script
// both print.
absl::StatusOr<Outcome> Time(const std::vector<std::string>& command) {
  LARDER_ASSIGN_OR_RETURN(const FinishedJob job, RunJob(command));
  Outcome outcome{.whole_seconds = job.seconds};
  // Each task's own loss may stand between the whole loss and the speed.
  const size_t line = job.out.find("Epoch 1:");
  const size_t unit = job.out.find(" rows a second", line);
  if (unit == std::string::npos ||
      std::sscanf(&job.out[line], "Epoch 1: loss %lf", &outcome.mean_loss) < 1 ||
      std::sscanf(&job.out[job.out.rfind(' ', unit - 1)], "%lf rows a second, peak RSS %lf",
                  &outcome.rows_per_second, &outcome.peak_rss_kib) < 1) {
    return absl::InternalError(absl::StrCat(command[0], " reported no epoch: ", job.out));
  }
  return outcome;
}

// A checkpoint's files have several links, and count once.
int64_t BytesIn(const std::string& folder) {
  uintmax_t bytes = 0;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder, ignored)) {
    if (entry.is_regular_file(ignored))
      bytes += entry.file_size(ignored) / entry.hard_link_count(ignored);
  }
  return static_cast<int64_t>(bytes);
}

// How long it takes only to write this many bytes to a file, and to sync it.
absl::StatusOr<double> TimeDisk(const WorkFolder& scratch, int64_t bytes) {
  LARDER_ASSIGN_OR_RETURN(const WorkFolder folder, WorkFolder::Create(scratch.path()));
  LARDER_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(folder.PathOf("bytes")));
  const std::string block(size_t{1} << 20, 'x');
  const Stopwatch watch;
  while (file.size() < bytes) LARDER_RETURN_IF_ERROR(file.Append(block));
  LARDER_RETURN_IF_ERROR(file.Commit());
  return watch.seconds();
}

class TrainingComparison {
 public:
  TrainingComparison(const BenchOptions& options, LabelledWorkload workload,
                     const WorkFolder& scratch)
      : options_(options), workload_(std::move(workload)), scratch_(scratch) {}

  absl::Status AddRows(const std::string& title, const Method& method, TextTable& table) const {
    const int64_t bytes = workload_.BytesWith(method);
    std::optional<Outcome> torch;
    if (!options_.python.empty()) {
      LARDER_ASSIGN_OR_RETURN(torch, TimeScript(method, {}));
      table.push_back({title, "PyTorch", absl::StrFormat("%.0f", torch->rows_per_second)});
      table.back().resize(table.front().size());
    }
    LARDER_ASSIGN_OR_RETURN(const Outcome resident, TimeLarder(method, 2 * bytes, "resident"));
    LARDER_ASSIGN_OR_RETURN(const Outcome cached, TimeLarder(method, bytes / 10, "cached"));
    if (cached.mean_loss != resident.mean_loss ||
        (torch.has_value() && !(std::abs(resident.mean_loss / torch->mean_loss - 1) < 0.01))) {
      return absl::InternalError(absl::StrCat("the losses differ in ", title));
    }
    LARDER_ASSIGN_OR_RETURN(const double disk_seconds, TimeDisk(scratch_, resident.output_bytes));
    const auto format_seconds = [](double seconds) { return absl::StrFormat("%.1f", seconds); };
    const auto add = [&](const char* name, const Outcome& outcome, const std::string& budget) {
      const double rate = outcome.rows_per_second;
      LARDER_ASSIGN_OR_RETURN(const Stretch second, Stretch::Of(outcome.stats, 0.25, 0.5));
      LARDER_ASSIGN_OR_RETURN(const Stretch last, Stretch::Of(outcome.stats, 0.75, 1));
      const auto rate_in = [&](const Stretch& part) {
        return absl::StrFormat(
            "%.0f", static_cast<double>(workload_.files.batch_size) / part.seconds_per_batch());
      };
      const double load_seconds = outcome.stats.load_ms() / 1000;
      const double finish_seconds =
          outcome.whole_seconds - load_seconds - outcome.stats.run_ms() / 1000;
      table.push_back({title, name, absl::StrFormat("%.0f", rate),
                       torch.has_value() ? FormatRatio(rate / torch->rows_per_second) : "",
                       FormatRatio(rate / resident.rows_per_second), rate_in(second), rate_in(last),
                       budget, absl::StrCat(outcome.stats.peak_rss_bytes() >> 20),
                       format_seconds(outcome.whole_seconds), format_seconds(load_seconds),
                       format_seconds(finish_seconds),
                       budget.empty() ? format_seconds(disk_seconds) : ""});
      return absl::OkStatus();
    };
    LARDER_RETURN_IF_ERROR(add("resident", resident, ""));
    return add("10% cache", cached, absl::StrCat(bytes / 10 >> 20));
  }

  absl::Status AddModuleRows(const Method& method, TextTable& table) const {
    const int64_t bytes = workload_.BytesWith(method);
    LARDER_ASSIGN_OR_RETURN(const Outcome torch, TimeScript(method, {"bags"}));
    table.push_back({method.optimizer, "nn.EmbeddingBag(sparse=True)",
                     absl::StrFormat("%.0f", torch.rows_per_second), "", "", ""});
    struct Variant {
      const char* name;
      const char* tables;
      int64_t budget;
    };
    std::optional<double> loss;
    for (const Variant& variant : {Variant{"26 modules, resident", "modules", 2 * bytes},
                                   Variant{"A collection, resident", "collection", 2 * bytes},
                                   Variant{"A collection, 10% cache", "collection", bytes / 10}}) {
      LARDER_ASSIGN_OR_RETURN(const WorkFolder rows, WorkFolder::Create(scratch_.path()));
      LARDER_ASSIGN_OR_RETURN(
          const Outcome outcome,
          TimeScript(method, {variant.tables, absl::StrCat(variant.budget), rows.path()}));
      if (outcome.mean_loss != loss.value_or(outcome.mean_loss) ||
          !(std::abs(outcome.mean_loss / torch.mean_loss - 1) < 0.01)) {
        return absl::InternalError(absl::StrCat("the losses differ with ", method.optimizer));
      }
      loss = outcome.mean_loss;
      table.push_back({method.optimizer, variant.name,
                       absl::StrFormat("%.0f", outcome.rows_per_second),
                       FormatRatio(outcome.rows_per_second / torch.rows_per_second),
                       variant.budget < bytes ? absl::StrCat(variant.budget >> 20) : "", ""});
    }
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<Outcome> TimeScript(const Method& method,
                                     const std::vector<std::string>& tables) const {
    // Python looks for modules beside the script.
    const std::string script = scratch_.PathOf("torch_train.py");
    LARDER_RETURN_IF_ERROR(WriteFileAtomically(script, kScript));
    const Workload& files = workload_.files;
    std::vector<std::string> command = {options_.python,
                                        script,
                                        files.name,
                                        files.model,
                                        files.requests,
                                        workload_.labels,
                                        method.optimizer,
                                        method.rate,
                                        absl::StrCat(files.batch_size),
                                        absl::StrCat(options_.threads)};
    command.insert(command.end(), tables.begin(), tables.end());
    return Time(command);
  }

  absl::StatusOr<Outcome> TimeLarder(const Method& method, int64_t budget,
                                     const std::string& placement) const {
    LARDER_ASSIGN_OR_RETURN(const std::string binary, PathBesideThisBinary("larder-train"));
    LARDER_ASSIGN_OR_RETURN(const WorkFolder output, WorkFolder::Create(scratch_.path()));
    const std::string stats = output.PathOf("stats.json");
    const Workload& files = workload_.files;
    std::vector<std::string> command = {
        binary,
        files.model,
        "--input=" + files.requests,
        "--label=" + workload_.labels,
        "--shuffle=false",
        "--output=" + output.path(),
        "--stats=" + stats,
        "--cache_dir=off",
        absl::StrCat("--checkpoint_steps=", std::numeric_limits<int32_t>::max()),
        absl::StrCat("--optimizer=", method.dense_optimizer),
        absl::StrCat("--learning_rate=", method.rate),
        absl::StrCat("--batch_size=", files.batch_size),
        absl::StrCat("--threads=", options_.threads),
        absl::StrCat("--device_cache=", budget)};
    if (std::string_view(method.optimizer) != method.dense_optimizer) {
      command.push_back(absl::StrCat("--table_optimizer=", method.optimizer));
      command.push_back(absl::StrCat("--table_learning_rate=", method.rate));
    }
    LARDER_ASSIGN_OR_RETURN(Outcome outcome, Time(command));
    outcome.output_bytes = BytesIn(output.path());
    LARDER_ASSIGN_OR_RETURN(outcome.stats, ReadStats(stats));
    LARDER_RETURN_IF_ERROR(CheckPlacement(outcome.stats, placement));
    return outcome;
  }

  const BenchOptions& options_;
  const LabelledWorkload workload_;
  const WorkFolder& scratch_;
};

// With the default `options.rows`, the table has 30.7 GB of rows, and as much optimizer state.
absl::Status AddLargeTableRow(const BenchOptions& options, const WorkFolder& scratch,
                              TextTable& table) {
  constexpr int64_t kBudget = int64_t{1} << 30;
  const DlrmSpec spec = {.tables = 1, .rows = 600 * options.rows};
  LARDER_ASSIGN_OR_RETURN(
      const Outcome outcome,
      Time({options.python, "-c", kLargeTableScript, absl::StrCat(spec.rows),
            absl::StrCat(spec.width), absl::StrCat(kBudget), scratch.PathOf("large"),
            absl::StrCat(options.batches), absl::StrCat(options.largest_batch_size()),
            absl::StrCat(options.threads)}));
  table.push_back(
      {"large", absl::StrFormat("One of %.1f GB", static_cast<double>(spec.TableBytes()) / 1e9),
       absl::StrFormat("%.0f", outcome.rows_per_second), "", absl::StrCat(kBudget >> 20),
       absl::StrFormat("%.0f", outcome.peak_rss_kib / 1024)});
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TextTable> TrainingSuite(const BenchOptions& options) {
  LARDER_ASSIGN_OR_RETURN(const Workloads workloads, Workloads::Create(options));
  const DlrmSpec spec = {.rows = options.rows};
  TextTable table = {{"Case", "Tables", "Rows a second", "Against PyTorch", "Against resident",
                      "Second quarter", "Last quarter", "Budget MiB", "Peak RSS MiB",
                      "Whole command s", "Load s", "Finish s", "Disk s"}};
  for (const Method& method : {kSgd, kAdagrad, RowWiseAdagrad(spec.width)}) {
    if (!options.Chooses(method.optimizer)) continue;
    LARDER_ASSIGN_OR_RETURN(const Workload dlrm, workloads.Dlrm("dlrm", spec, options.batches));
    const TrainingComparison contest(options, {dlrm, "label", spec.TableBytes()},
                                     workloads.scratch());
    LARDER_RETURN_IF_ERROR(contest.AddRows(method.optimizer, method, table));
  }
  LARDER_ASSIGN_OR_RETURN(const std::vector<Workload> exported, ExportedWorkloads(options));
  const auto found = std::ranges::find(exported, "experts", &Workload::name);
  if (found == exported.end()) return table;
  LARDER_ASSIGN_OR_RETURN(const Workload experts, PrepareExperts(*found, workloads.scratch()));
  // The tables make up all but 2% of the file.
  LARDER_ASSIGN_OR_RETURN(const File tables, File::Open(FileOfTables(experts.model)));
  const TrainingComparison contest(
      options, {experts, absl::StrJoin(kExpertsLabels, ","), tables.size()}, workloads.scratch());
  LARDER_RETURN_IF_ERROR(contest.AddRows(experts.name, kAdagrad, table));
  return table;
}

absl::StatusOr<TextTable> TorchModulesSuite(const BenchOptions& options) {
  if (const auto missing = UnlessPythonHas(options, "larder.torch, onnx")) return *missing;
  LARDER_ASSIGN_OR_RETURN(const Workloads workloads, Workloads::Create(options));
  TextTable table = {
      {"Case", "Tables", "Rows a second", "Against PyTorch", "Budget MiB", "Peak RSS MiB"}};
  const DlrmSpec spec = {.rows = options.rows};
  for (const Method& method : {kSgd, kAdagrad}) {
    if (!options.Chooses(method.optimizer)) continue;
    LARDER_ASSIGN_OR_RETURN(const Workload dlrm, workloads.Dlrm("dlrm", spec, options.batches));
    LARDER_RETURN_IF_ERROR(
        TrainingComparison(options, {dlrm, "label", spec.TableBytes()}, workloads.scratch())
            .AddModuleRows(method, table));
  }
  if (options.Chooses("large"))
    LARDER_RETURN_IF_ERROR(AddLargeTableRow(options, workloads.scratch(), table));
  return table;
}

}  // namespace larder
