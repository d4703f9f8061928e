#include "tools/ctl/quantize_command.h"

#include "absl/flags/flag.h"
#include "base/status.h"
#include "flow/model/quantize/quantize_job.h"
#include "tools/cli/command.h"
#include "tools/ctl/interruptible_work.h"
#include "tools/ctl/sample_flags.h"
#include "tools/ctl/table_flags.h"
#include "tools/flags/flags.h"
#include "tools/flags/input_flags.h"

ABSL_FLAG(std::string, output, "", "For quantize: a new or empty folder for the model.");

namespace larder {

absl::Status QuantizeModel(const std::string& path) {
  QuantizeJob job = {.model = path,
                     .output = absl::GetFlag(FLAGS_output),
                     .rows = SoleRowsFlag(),
                     .sample = InputFromFlags(),
                     .load = LoadOptionsFromFlags()};
  if (job.output.empty() || job.rows.empty()) {
    return absl::InvalidArgumentError(
        "quantize needs --output=DIR and --rows=float16|int8|int4, and takes no other flag of a "
        "table");
  }
  LARDER_ASSIGN_OR_RETURN(job.reading, SampleOptionsFromFlags());
  LARDER_ASSIGN_OR_RETURN(job.runtime, RuntimeOptionsFromFlags());
  InterruptibleWork work;
  job.progress = work.Reporter();
  LARDER_ASSIGN_OR_RETURN(const QuantizeReport report, RunQuantizeJob(job));
  work.Finish();
  return Print(FormatQuantizeReport(report));
}

}  // namespace larder
