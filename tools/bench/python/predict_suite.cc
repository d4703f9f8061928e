#include "tools/bench/python/predict_suite.h"

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "tools/bench/harness/jobs.h"
#include "tools/bench/harness/measure.h"
#include "tools/bench/python/python_packages.h"
#include "tools/bench/workloads/workloads.h"

namespace larder {
namespace {

constexpr const char* kTimePredict =
#include "tools/bench/python/time_predict.inc"
    ;
// The requests have this many batches of the largest size.
constexpr int64_t kLargeBatches = 100;

absl::StatusOr<double> NumberIn(std::string_view text) {
  double number = 0;
  if (absl::SimpleAtod(text, &number)) return number;
  return absl::InternalError(absl::StrCat("the script printed '", text, "' for a number"));
}

}  // namespace

absl::StatusOr<TextTable> PredictSuite(const BenchOptions& options) {
  if (const auto missing = UnlessPythonHas(options, "larder, pyarrow")) return *missing;
  LARDER_ASSIGN_OR_RETURN(const Workloads workloads, Workloads::Create(options));
  LARDER_ASSIGN_OR_RETURN(const Workload dlrm,
                          workloads.Dlrm("dlrm", {.rows = options.rows}, kLargeBatches));
  LARDER_ASSIGN_OR_RETURN(const FinishedJob job,
                          RunJob({options.python, "-c", kTimePredict, dlrm.model, dlrm.requests,
                                  absl::StrCat(dlrm.batch_size), absl::StrCat(options.threads),
                                  absl::StrCat(options.seconds)}));
  TextTable table;
  table.push_back({"Table", "run, rows a second", "predict", "Share"});
  for (const std::string_view line : absl::StrSplit(job.out, '\n', absl::SkipEmpty())) {
    const std::array<std::string, 3> cells = absl::StrSplit(line, '\t');
    LARDER_ASSIGN_OR_RETURN(const double run, NumberIn(cells[1]));
    LARDER_ASSIGN_OR_RETURN(const double predict, NumberIn(cells[2]));
    table.push_back({cells[0], cells[1], cells[2], FormatPercent(predict / run)});
  }
  return table;
}

}  // namespace larder
