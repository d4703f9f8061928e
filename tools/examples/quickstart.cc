// Generates a model and requests, and scores them with larder-run behind a small row cache.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "base/numbers/sizes.h"
#include "base/status.h"
#include "base/work_folder.h"
#include "flow/model/report/stats.h"
#include "flow/synthetic/dlrm.h"
#include "flow/synthetic/dlrm_files.h"
#include "tools/cli/command.h"
#include "tools/cli/process.h"

ABSL_FLAG(int64_t, rows, 40'330, "Rows in each of the model's 26 tables.");
ABSL_FLAG(int64_t, requests, 100'000, "How many requests to score.");
ABSL_FLAG(std::string, keep_in, "", "A folder to leave the files in. By default they are removed.");

namespace larder {
namespace {

constexpr char kUsage[] = R"(Generates a DLRM and requests, and scores them behind a 10% row cache.

Example:
  quickstart --keep_in=demo
)";

constexpr int kLinesShown = 6;

absl::Status Generate(const DlrmSpec& spec, int64_t requests, const WorkFolder& folder) {
  LARDER_RETURN_IF_ERROR(Print(
      absl::StrFormat("Generating a DLRM with %d tables (%s) and %d requests in %s\n", spec.tables,
                      FormatByteSize(spec.TableBytes()), requests, folder.path())));
  LARDER_RETURN_IF_ERROR(WriteDlrm(spec, folder.PathOf("dlrm.onnx")));
  return WriteDlrmRequests(spec, requests, folder.PathOf("requests.csv"));
}

absl::Status Score(const WorkFolder& folder) {
  LARDER_ASSIGN_OR_RETURN(const std::string larder_run, PathBesideThisBinary("../larder-run"));
  std::vector<std::string> command = {"larder-run",
                                      folder.PathOf("dlrm.onnx"),
                                      "--input=" + folder.PathOf("requests.csv"),
                                      "--output=" + folder.PathOf("scores.csv"),
                                      "--device_cache=10%",
                                      "--stats=" + folder.PathOf("stats.json")};
  LARDER_RETURN_IF_ERROR(Print(absl::StrCat("\n$ ", ShellCommand(command), "\n\n")));
  command[0] = larder_run;
  LARDER_ASSIGN_OR_RETURN(const ProcessResult result, RunProcess(command));
  if (result.exit_status == 0) return Print(result.err);
  return absl::UnknownError(
      absl::StrCat("larder-run ended with status ", result.exit_status, ": ", result.err));
}

absl::Status ShowScores(const WorkFolder& folder) {
  LARDER_ASSIGN_OR_RETURN(const std::string scores, ReadFile(folder.PathOf("scores.csv")));
  std::string text;
  int lines = 0;
  for (const std::string_view line : absl::StrSplit(scores, '\n', absl::SkipEmpty())) {
    if (lines++ == kLinesShown) break;
    absl::StrAppend(&text, line, "\n");
  }
  return Print(text + (lines > kLinesShown ? "...\n\n" : "\n"));
}

absl::Status ShowStats(const DlrmSpec& spec, const WorkFolder& folder) {
  LARDER_ASSIGN_OR_RETURN(const RunStats stats, ReadStats(folder.PathOf("stats.json")));
  int64_t lookups = 0;
  int64_t reads = 0;
  for (const RunStats::Table& table : stats.tables()) {
    lookups += table.lookups();
    reads += table.store_reads();
  }
  return Print(absl::StrFormat(
      "Speed:        %.0f rows per second\n"
      "Hit rate:     %.1f%% of %d lookups; %d rows were read from the file\n"
      "Peak memory:  %s, for %s of tables\n",
      1000 * static_cast<double>(stats.rows()) / stats.run_ms(), 100 * stats.hit_rate(), lookups,
      reads, FormatByteSize(stats.peak_rss_bytes()), FormatByteSize(spec.TableBytes())));
}

absl::Status Main(absl::Span<const std::string> arguments) {
  const DlrmSpec spec = {.rows = absl::GetFlag(FLAGS_rows)};
  const int64_t requests = absl::GetFlag(FLAGS_requests);
  if (!arguments.empty() || spec.rows < 1 || requests < 1) {
    return absl::InvalidArgumentError("takes only flags, and counts from 1 up; see --help");
  }
  const std::string keep_in = absl::GetFlag(FLAGS_keep_in);
  LARDER_ASSIGN_OR_RETURN(WorkFolder folder, WorkFolder::Create(keep_in));
  if (!keep_in.empty()) folder.Keep();
  LARDER_RETURN_IF_ERROR(Generate(spec, requests, folder));
  LARDER_RETURN_IF_ERROR(Score(folder));
  LARDER_RETURN_IF_ERROR(ShowScores(folder));
  LARDER_RETURN_IF_ERROR(ShowStats(spec, folder));
  return Print(keep_in.empty() ? "\nRemoving the files; add `-- --keep_in=DIR` to keep them.\n"
                               : absl::StrCat("\nThe files are in ", folder.path(), "\n"));
}

}  // namespace
}  // namespace larder

int main(int argc, char** argv) {
  return larder::RunCommand({"quickstart", larder::kUsage, larder::Main}, argc, argv);
}
