#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/status/status.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"
#include "base/status.h"
#include "device/cpu/backend.h"
#include "tools/cli/command.h"
#include "tools/device_check/checks.h"
#include "tools/flags/flags.h"

ABSL_FLAG(std::string, tests, "*", "For contract: a filter, as GoogleTest takes it.");
ABSL_FLAG(std::string, models, "",
          "For models: a folder of NAME/model.onnx with NAME/CASE/inputs and NAME/CASE/expected. "
          "Default: generated models, against the CPU.");
ABSL_FLAG(int64_t, rows, 2'000'000,
          "For bench: the rows of its table, of 512 bytes each. The 26 tables of inference have a "
          "tenth each, and those of tables a twentieth.");
ABSL_FLAG(double, seconds, 1, "For bench and inference: about how long each figure is timed.");
ABSL_FLAG(std::vector<std::string>, batch_sizes, std::vector<std::string>({"1", "64", "2048"}),
          "For inference: the batch sizes to time.");

namespace larder {
namespace {

constexpr char kUsage[] =
    R"(Checks a device: its contract suites, models' outputs, its row cache, and its speed.

  larder-device-check [contract] [models] [tables] [bench] [inference] [FLAGS]

Without a part, all run.

Example:
  larder-device-check contract models --device=cuda:0
)";

constexpr int64_t kMinRows = 1000;
constexpr int64_t kMaxRows = 1'000'000'000;
constexpr int kMaxSeconds = 3600;
constexpr int64_t kMaxBatchSize = 1 << 16;

struct CheckPart {
  std::string_view name;
  absl::Status (*run)(const CheckOptions&);
};

constexpr std::array kParts = {CheckPart{"contract", CheckContract},
                               CheckPart{"models", CheckModels}, CheckPart{"tables", CheckTables},
                               CheckPart{"bench", Benchmark},
                               CheckPart{"inference", TimeInference}};

absl::StatusOr<std::vector<int64_t>> BatchSizesFromFlag() {
  std::vector<int64_t> sizes;
  for (const std::string& text : absl::GetFlag(FLAGS_batch_sizes)) {
    if (!absl::SimpleAtoi(text, &sizes.emplace_back())) sizes.back() = 0;
  }
  if (sizes.empty() || std::ranges::min(sizes) < 1 || std::ranges::max(sizes) > kMaxBatchSize) {
    return absl::InvalidArgumentError(
        absl::StrCat("--batch_sizes must list numbers from 1 to ", kMaxBatchSize));
  }
  return sizes;
}

absl::Status Run(absl::Span<const std::string> chosen) {
  for (const std::string& name : chosen) {
    if (std::ranges::count(kParts, name, &CheckPart::name) == 0) {
      return absl::InvalidArgumentError(absl::StrCat(
          "unknown part '", name, "': expected contract, models, tables, bench or inference"));
    }
  }
  CheckOptions options = {.tests = absl::GetFlag(FLAGS_tests),
                          .models = absl::GetFlag(FLAGS_models),
                          .rows = absl::GetFlag(FLAGS_rows),
                          .seconds = absl::GetFlag(FLAGS_seconds)};
  if (options.rows < kMinRows || options.rows > kMaxRows) {
    return absl::InvalidArgumentError(
        absl::StrCat("--rows must be from ", kMinRows, " to ", kMaxRows));
  }
  if (!(options.seconds >= 0 && options.seconds <= kMaxSeconds)) {
    return absl::InvalidArgumentError(absl::StrCat("--seconds must be from 0 to ", kMaxSeconds));
  }
  LARDER_ASSIGN_OR_RETURN(options.batch_sizes, BatchSizesFromFlag());
  LARDER_ASSIGN_OR_RETURN(options.runtime, RuntimeOptionsFromFlags());
  LARDER_RETURN_IF_ERROR(Runtime::Create(options.runtime).status());
  options.runtime.backends.push_back(CpuBackend());

  // Time on an accelerator is scarce, so one failure does not keep the other parts from running.
  std::vector<std::string> failures;
  for (const CheckPart& part : kParts) {
    if (!chosen.empty() && std::ranges::count(chosen, part.name) == 0) continue;
    if (const absl::Status status = part.run(options); !status.ok()) {
      failures.push_back(absl::StrCat(part.name, ": ", status.message()));
    }
  }
  return failures.empty() ? absl::OkStatus() : absl::InternalError(absl::StrJoin(failures, "; "));
}

}  // namespace
}  // namespace larder

int main(int argc, char** argv) {
  return larder::RunCommand({"larder-device-check", larder::kUsage, larder::Run}, argc, argv);
}
