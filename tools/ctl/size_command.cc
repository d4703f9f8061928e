#include "tools/ctl/size_command.h"

#include <string_view>

#include "absl/flags/flag.h"
#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "flow/io/formats/text.h"
#include "flow/model/sizing/sizing_job.h"
#include "flow/model/sizing/sizing_report.h"
#include "tools/ctl/sample_flags.h"
#include "tools/flags/flags.h"
#include "tools/flags/input_flags.h"
#include "tools/flags/terminal_observer.h"

ABSL_FLAG(std::string, hit_rate, "90%", "For size: the hit rate to find the smallest cache for.");
ABSL_FLAG(std::string, plot, "", "For size: where to write the plot as SVG.");

namespace larder {
namespace {

absl::StatusOr<double> ParseHitRate(std::string_view text) {
  std::string_view digits = text;
  const double whole = absl::ConsumeSuffix(&digits, "%") ? 100 : 1;
  double number = 0;
  if (absl::SimpleAtod(digits, &number) && number > 0 && number <= whole) return number / whole;
  return absl::InvalidArgumentError(absl::StrCat(
      "--hit_rate is above 0 and at most 100%, as in 95% or 0.95, not ", Quoted(text)));
}

}  // namespace

absl::Status SizeCache(const std::string& path) {
  SizingJob job = {.model = path,
                   .input = InputFromFlags(),
                   .plot = absl::GetFlag(FLAGS_plot),
                   .load = LoadOptionsFromFlags()};
  if (job.input.empty())
    return absl::InvalidArgumentError("size needs --input=FILE|DIR; see --help");
  LARDER_ASSIGN_OR_RETURN(const double hit_rate, ParseHitRate(absl::GetFlag(FLAGS_hit_rate)));
  LARDER_ASSIGN_OR_RETURN(job.reading, SampleOptionsFromFlags());
  LARDER_ASSIGN_OR_RETURN(job.runtime, RuntimeOptionsFromFlags());
  if (!job.runtime.host_cache.is_auto()) {
    return absl::InvalidArgumentError(
        "size predicts a single tier, so give its size as --device_cache, without --host_cache");
  }
  if (!job.runtime.device_cache.is_auto()) job.simulation.more_sizes = {job.runtime.device_cache};
  TerminalObserver terminal;
  LARDER_ASSIGN_OR_RETURN(const MissCurve curve, RunSizingJob(job, terminal));
  return terminal.OnResult(FormatSizingReport(curve, hit_rate));
}

}  // namespace larder
