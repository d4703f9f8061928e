#include "tools/bench/train/training_suite.h"

#include <array>
#include <cmath>
#include <cstdio>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "base/work_folder.h"
#include "flow/model/report/stats.h"
#include "flow/synthetic/dlrm.h"
#include "tools/bench/harness/jobs.h"
#include "tools/bench/harness/measure.h"
#include "tools/bench/python/python_packages.h"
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
  const char* optimizer;
  const char* rate;
  int floats_per_weight;
};

constexpr std::array kMethods = {Method{"sgd", "0.01", 1}, Method{"adagrad", "0.001", 2}};

struct Outcome {
  double rows_per_second = 0;
  double mean_loss = 0;
  double whole_seconds = 0;
  double peak_rss_kib = 0;  // Only if the line has it.
  RunStats stats;
};

// Runs a training command, and parses the "Epoch 1:" line that larder-train and the PyTorch script
// both print.
absl::StatusOr<Outcome> Time(const std::vector<std::string>& command) {
  LARDER_ASSIGN_OR_RETURN(const FinishedJob job, RunJob(command));
  Outcome outcome{.whole_seconds = job.seconds};
  const size_t line = job.out.find("Epoch 1:");
  if (line == std::string::npos ||
      std::sscanf(job.out.c_str() + line, "Epoch 1: loss %lf, %lf rows a second, peak RSS %lf",
                  &outcome.mean_loss, &outcome.rows_per_second, &outcome.peak_rss_kib) < 2) {
    return absl::InternalError(absl::StrCat(command[0], " reported no epoch: ", job.out));
  }
  return outcome;
}

class TrainingComparison {
 public:
  TrainingComparison(const BenchOptions& options, const DlrmSpec& spec, const Workload& dlrm,
                     const WorkFolder& scratch)
      : options_(options), spec_(spec), dlrm_(dlrm), scratch_(scratch) {}

  absl::Status AddRows(const Method& method, TextTable& table) const {
    const int64_t bytes = spec_.TableBytes() * method.floats_per_weight;
    std::optional<Outcome> torch;
    if (!options_.python.empty()) {
      LARDER_ASSIGN_OR_RETURN(torch, TimeScript(method, {}));
      table.push_back(
          {method.optimizer, "PyTorch", absl::StrFormat("%.0f", torch->rows_per_second)});
      table.back().resize(table.front().size());
    }
    LARDER_ASSIGN_OR_RETURN(const Outcome resident, TimeLarder(method, 2 * bytes, "resident"));
    LARDER_ASSIGN_OR_RETURN(const Outcome cached, TimeLarder(method, bytes / 10, "cached"));
    if (cached.mean_loss != resident.mean_loss ||
        (torch.has_value() && !(std::abs(resident.mean_loss / torch->mean_loss - 1) < 0.01))) {
      return absl::InternalError(absl::StrCat("the losses differ with ", method.optimizer));
    }
    const auto add = [&](const char* name, const Outcome& outcome, const std::string& budget) {
      const double rate = outcome.rows_per_second;
      LARDER_ASSIGN_OR_RETURN(const Stretch second, Stretch::Of(outcome.stats, 0.25, 0.5));
      LARDER_ASSIGN_OR_RETURN(const Stretch last, Stretch::Of(outcome.stats, 0.75, 1));
      const auto rate_in = [&](const Stretch& part) {
        return absl::StrFormat("%.0f",
                               static_cast<double>(dlrm_.batch_size) / part.seconds_per_batch());
      };
      table.push_back({method.optimizer, name, absl::StrFormat("%.0f", rate),
                       torch.has_value() ? FormatRatio(rate / torch->rows_per_second) : "",
                       FormatRatio(rate / resident.rows_per_second), rate_in(second), rate_in(last),
                       budget, absl::StrCat(outcome.stats.peak_rss_bytes() >> 20),
                       absl::StrFormat("%.1f", outcome.whole_seconds)});
      return absl::OkStatus();
    };
    LARDER_RETURN_IF_ERROR(add("resident", resident, ""));
    return add("10% cache", cached, absl::StrCat(bytes / 10 >> 20));
  }

  absl::Status AddModuleRows(const Method& method, TextTable& table) const {
    const int64_t bytes = spec_.TableBytes() * method.floats_per_weight;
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
    std::vector<std::string> command = {options_.python,
                                        "-c",
                                        kScript,
                                        dlrm_.model,
                                        dlrm_.requests,
                                        method.optimizer,
                                        method.rate,
                                        absl::StrCat(dlrm_.batch_size),
                                        absl::StrCat(options_.threads)};
    command.insert(command.end(), tables.begin(), tables.end());
    return Time(command);
  }

  absl::StatusOr<Outcome> TimeLarder(const Method& method, int64_t budget,
                                     const std::string& placement) const {
    LARDER_ASSIGN_OR_RETURN(const std::string binary, PathBesideThisBinary("larder-train"));
    LARDER_ASSIGN_OR_RETURN(const WorkFolder output, WorkFolder::Create(scratch_.path()));
    const std::string stats = output.PathOf("stats.json");
    LARDER_ASSIGN_OR_RETURN(
        Outcome outcome,
        Time({binary, dlrm_.model, "--input=" + dlrm_.requests, "--label=label", "--shuffle=false",
              "--output=" + output.path(), "--stats=" + stats, "--cache_dir=off",
              absl::StrCat("--checkpoint_steps=", options_.batches + 1),
              absl::StrCat("--optimizer=", method.optimizer),
              absl::StrCat("--learning_rate=", method.rate),
              absl::StrCat("--batch_size=", dlrm_.batch_size),
              absl::StrCat("--threads=", options_.threads),
              absl::StrCat("--device_cache=", budget)}));
    LARDER_ASSIGN_OR_RETURN(outcome.stats, ReadStats(stats));
    LARDER_RETURN_IF_ERROR(CheckPlacement(outcome.stats, placement));
    return outcome;
  }

  const BenchOptions& options_;
  const DlrmSpec& spec_;
  const Workload& dlrm_;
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
  LARDER_ASSIGN_OR_RETURN(const Workload dlrm, workloads.Dlrm("dlrm", spec, options.batches));
  const TrainingComparison contest(options, spec, dlrm, workloads.scratch());
  TextTable table = {{"Optimizer", "Tables", "Rows a second", "Against PyTorch", "Against resident",
                      "Second quarter", "Last quarter", "Budget MiB", "Peak RSS MiB",
                      "Whole command s"}};
  for (const Method& method : kMethods) {
    if (options.Chooses(method.optimizer)) LARDER_RETURN_IF_ERROR(contest.AddRows(method, table));
  }
  return table;
}

absl::StatusOr<TextTable> TorchModulesSuite(const BenchOptions& options) {
  if (const auto missing = UnlessPythonHas(options, "larder.torch, onnx")) return *missing;
  LARDER_ASSIGN_OR_RETURN(const Workloads workloads, Workloads::Create(options));
  TextTable table = {
      {"Case", "Tables", "Rows a second", "Against PyTorch", "Budget MiB", "Peak RSS MiB"}};
  const DlrmSpec spec = {.rows = options.rows};
  for (const Method& method : kMethods) {
    if (!options.Chooses(method.optimizer)) continue;
    LARDER_ASSIGN_OR_RETURN(const Workload dlrm, workloads.Dlrm("dlrm", spec, options.batches));
    LARDER_RETURN_IF_ERROR(
        TrainingComparison(options, spec, dlrm, workloads.scratch()).AddModuleRows(method, table));
  }
  if (options.Chooses("large"))
    LARDER_RETURN_IF_ERROR(AddLargeTableRow(options, workloads.scratch(), table));
  return table;
}

}  // namespace larder
