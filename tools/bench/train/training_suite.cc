#include "tools/bench/train/training_suite.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "base/work_folder.h"
#include "flow/io/formats/npy/npy.h"
#include "flow/model/report/stats.h"
#include "flow/synthetic/dlrm.h"
#include "flow/synthetic/dlrm_requests.h"
#include "tools/bench/harness/measure.h"
#include "tools/cli/process.h"

namespace larder {
namespace {

constexpr const char* kScript =
#include "tools/bench/train/torch_train.inc"
    ;
constexpr double kStepsPerSecond = 20;
constexpr int64_t kFewestSteps = 5;

struct Method {
  const char* optimizer;
  const char* rate;
  int floats_per_weight;
};

struct Outcome {
  double rows_per_second = 0;
  double mean_loss = 0;
  double whole_seconds = 0;
  RunStats stats;
};

// A row is labelled by the sign of its first dense feature.
absl::Status WriteRows(const DlrmSpec& spec, int64_t batch_size, int64_t steps,
                       const WorkFolder& folder) {
  std::vector<TensorSpec> columns = spec.Inputs();
  columns.push_back({.name = "label"});
  std::vector<NpyWriter> files;
  for (const TensorSpec& column : columns) {
    LARDER_ASSIGN_OR_RETURN(NpyWriter file, NpyWriter::Create(folder.PathOf(column.name + ".npy")));
    files.push_back(std::move(file));
  }
  DlrmRequests requests(spec, /*seed=*/1);
  for (int64_t step = 0; step < steps; ++step) {
    std::vector<Tensor> batch = requests.NextBatch(batch_size);
    std::vector<float> labels;
    for (int64_t row = 0; row < batch_size; ++row)
      labels.push_back(batch[0].values<float>()[row * DlrmSpec::kDenseFeatures] > 0 ? 1 : 0);
    batch.push_back(Tensor::Of<float>({batch_size}, labels));
    for (size_t i = 0; i < files.size(); ++i) LARDER_RETURN_IF_ERROR(files[i].Append(batch[i]));
  }
  for (NpyWriter& file : files) LARDER_RETURN_IF_ERROR(file.Commit());
  return absl::OkStatus();
}

// Runs a training command, and parses the "Epoch 1:" line that larder-train and the PyTorch script
// both print.
absl::StatusOr<Outcome> Time(const std::vector<std::string>& command) {
  const Stopwatch watch;
  LARDER_ASSIGN_OR_RETURN(const ProcessResult result, RunProcess(command));
  Outcome outcome{.whole_seconds = watch.seconds()};
  const size_t line = result.out.find("Epoch 1:");
  if (result.exit_status != 0 || line == std::string::npos ||
      std::sscanf(result.out.c_str() + line, "Epoch 1: loss %lf, %lf rows a second",
                  &outcome.mean_loss, &outcome.rows_per_second) != 2) {
    return absl::InternalError(absl::StrCat(command[0], " failed: ", result.err));
  }
  return outcome;
}

class TrainingComparison {
 public:
  TrainingComparison(const BenchOptions& options, const WorkFolder& folder)
      : options_(options),
        folder_(folder),
        spec_{.rows = options.rows},
        batch_size_(std::ranges::max(options.batch_sizes)) {}

  absl::Status Prepare() const {
    LARDER_RETURN_IF_ERROR(WriteDlrm(spec_, model()));
    const int64_t steps =
        std::max<int64_t>(kFewestSteps, std::llround(options_.seconds * kStepsPerSecond));
    return WriteRows(spec_, batch_size_, steps, folder_);
  }

  absl::Status AddRows(const Method& method, TextTable& table) const {
    const int64_t bytes = spec_.TableBytes() * method.floats_per_weight;
    std::optional<Outcome> torch;
    if (!options_.python.empty()) {
      LARDER_ASSIGN_OR_RETURN(
          torch, Time({options_.python, "-c", kScript, model(), folder_.path(), method.optimizer,
                       method.rate, absl::StrCat(batch_size_), absl::StrCat(options_.threads)}));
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
      table.push_back({method.optimizer, name, absl::StrFormat("%.0f", rate),
                       torch.has_value() ? FormatRatio(rate / torch->rows_per_second) : "",
                       FormatRatio(rate / resident.rows_per_second), budget,
                       absl::StrCat(outcome.stats.peak_rss_bytes() >> 20),
                       absl::StrFormat("%.1f", outcome.whole_seconds)});
    };
    add("resident", resident, "");
    add("10% cache", cached, absl::StrCat(bytes / 10 >> 20));
    return absl::OkStatus();
  }

 private:
  std::string model() const { return folder_.PathOf("dlrm.onnx"); }

  absl::StatusOr<Outcome> TimeLarder(const Method& method, int64_t budget,
                                     const std::string& placement) const {
    LARDER_ASSIGN_OR_RETURN(const std::string binary, PathBesideThisBinary("larder-train"));
    LARDER_ASSIGN_OR_RETURN(const WorkFolder output, WorkFolder::Create(folder_.path()));
    const std::string stats = output.PathOf("stats.json");
    LARDER_ASSIGN_OR_RETURN(
        Outcome outcome, Time({binary, model(), "--input=" + folder_.path(), "--label=label",
                               "--shuffle=false", "--output=" + output.path(), "--stats=" + stats,
                               "--cache_dir=off", absl::StrCat("--optimizer=", method.optimizer),
                               absl::StrCat("--learning_rate=", method.rate),
                               absl::StrCat("--batch_size=", batch_size_),
                               absl::StrCat("--threads=", options_.threads),
                               absl::StrCat("--device_cache=", budget)}));
    LARDER_ASSIGN_OR_RETURN(outcome.stats, ReadStats(stats));
    for (const RunStats::Table& table : outcome.stats.tables()) {
      if (table.placement() != placement)
        return absl::InternalError(absl::StrCat("table ", table.name(), " is not ", placement));
    }
    return outcome;
  }

  const BenchOptions& options_;
  const WorkFolder& folder_;
  const DlrmSpec spec_;
  const int64_t batch_size_;
};

}  // namespace

absl::StatusOr<TextTable> TrainingSuite(const BenchOptions& options) {
  LARDER_ASSIGN_OR_RETURN(const WorkFolder folder, WorkFolder::Create(options.work_dir));
  const TrainingComparison contest(options, folder);
  LARDER_RETURN_IF_ERROR(contest.Prepare());
  TextTable table = {{"Optimizer", "Tables", "Rows a second", "Against PyTorch", "Against resident",
                      "Budget MiB", "Peak RSS MiB", "Whole command s"}};
  for (const Method& method : {Method{"sgd", "0.01", 1}, Method{"adagrad", "0.001", 2}})
    LARDER_RETURN_IF_ERROR(contest.AddRows(method, table));
  return table;
}

}  // namespace larder
