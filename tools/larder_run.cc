#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "base/status.h"
#include "flow/io/batches/open.h"
#include "flow/io/formats/text.h"
#include "flow/model/score/scoring_job.h"
#include "tools/cli/command.h"
#include "tools/flags/flags.h"
#include "tools/flags/input_flags.h"
#include "tools/flags/terminal_observer.h"

ABSL_FLAG(
    std::string, output, "",
    "A .parquet, .arrow, .csv, .tsv or .jsonl file, the last three also with .gz or .zst, - for "
    "standard output, or a folder for <output name>.npy.");
ABSL_FLAG(std::string, output_format, "",
          "csv, tsv, jsonl, parquet, arrow or arrows. Default: as the output's extension says, or "
          "else csv.");
ABSL_FLAG(std::optional<int64_t>, batch_size, std::nullopt,
          "The most rows in a batch, even where splitting could change the scores. Default: 2048 "
          "if the rows are proved independent, and otherwise all of them.");
ABSL_FLAG(std::vector<std::string>, keep, {}, "Columns to copy to the output.");
ABSL_FLAG(std::string, stats, "", "Where to write a JSON report of times and cache hits.");
ABSL_FLAG(std::string, trace, "",
          "Where to write a timeline of kernels, copies and fetches, for Perfetto.");

namespace larder {
namespace {

constexpr char kUsage[] =
    R"(Scores the rows of a file with an ONNX model, or with a pipeline of models.

Usage:
  larder-run MODEL.onnx|PIPELINE.txtpb --input=FILE|DIR --output=FILE|DIR [FLAGS]

Example:
  larder-run model.onnx --input=pairs.csv --output=scores.csv --keep=user_id --device_cache=10%
)";

absl::Status Main(absl::Span<const std::string> arguments) {
  ScoringJob job = {.input = InputFromFlags(),
                    .output = absl::GetFlag(FLAGS_output),
                    .stats = absl::GetFlag(FLAGS_stats),
                    .trace = absl::GetFlag(FLAGS_trace),
                    .reading = {.batch_size = absl::GetFlag(FLAGS_batch_size),
                                .keep = absl::GetFlag(FLAGS_keep)}};
  if (arguments.size() > 1) {
    return absl::InvalidArgumentError(absl::StrCat(
        "takes one model, but also got ", Quoted(arguments[1]), "; write flags as --name=value"));
  }
  if (arguments.empty() || job.input.empty() || job.output.empty()) {
    return absl::InvalidArgumentError(
        "needs one MODEL.onnx, --input=FILE|DIR and --output=FILE|DIR; see --help");
  }
  if (const std::string format = absl::GetFlag(FLAGS_output_format); !format.empty()) {
    job.output_format = TableFormatNamed(format);
    if (!job.output_format.has_value()) {
      return absl::InvalidArgumentError(absl::StrCat(
          "--output_format is csv, tsv, jsonl, parquet, arrow or arrows, not ", Quoted(format)));
    }
  }
  job.model = arguments[0];
  LARDER_ASSIGN_OR_RETURN(job.reading.columns, ColumnsFromFlags().Parse());
  job.load = LoadOptionsFromFlags();
  LARDER_ASSIGN_OR_RETURN(job.runtime, RuntimeOptionsFromFlags());
  TerminalObserver terminal;
  return RunScoringJob(job, terminal);
}

}  // namespace
}  // namespace larder

int main(int argc, char** argv) {
  return larder::RunCommand({"larder-run", larder::kUsage, larder::Main}, argc, argv);
}
