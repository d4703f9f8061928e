#include <algorithm>
#include <filesystem>
#include <string>
#include <system_error>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "tools/bench/contest.h"
#include "tools/bench/harness/row_sampler.h"
#include "tools/bench/suites.h"
#include "tools/cli/progress.h"

namespace larder {
namespace {

namespace fs = std::filesystem;

absl::Status TimeModelInFolder(const fs::path& folder, const BenchOptions& options,
                               TextTable& table) {
  LARDER_ASSIGN_OR_RETURN(const Contest contest,
                          Contest::Load(folder / "model.onnx", options.threads));
  LARDER_ASSIGN_OR_RETURN(RowSampler sampler,
                          RowSampler::Open(folder / options.sample, contest.signature));
  ProgressLine progress;
  for (const int64_t batch_size : options.batch_sizes) {
    progress.Show(absl::StrCat("Timing ", folder.filename().string(), " at batch ", batch_size));
    LARDER_ASSIGN_OR_RETURN(
        const auto times,
        TimeInTurns(
            contest.contestants, [&] { return sampler.NextBatch(batch_size); }, options.seconds));
    table.push_back({folder.filename(), absl::StrCat(batch_size), FormatLatency(times[0]),
                     FormatLatency(times[1]), FormatSpeedUp(times), absl::StrCat(times[0].size())});
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TextTable> ModelsSuite(const BenchOptions& options) {
  std::vector<fs::path> folders;
  std::error_code error;
  if (fs::exists(fs::path(options.models) / "model.onnx", error))
    folders.emplace_back(options.models);
  for (fs::directory_iterator entry(options.models, error), end; entry != end;
       entry.increment(error)) {
    if (fs::exists(entry->path() / "model.onnx", error)) folders.push_back(entry->path());
  }
  if (folders.empty()) return absl::NotFoundError("--models must name a folder of NAME/model.onnx");
  std::ranges::sort(folders);

  TextTable table = {{"Model", "Batch", "Larder ms", "ONNX Runtime ms", "Speed-up", "Batches"}};
  for (const fs::path& folder : folders) {
    LARDER_RETURN_IF_ERROR(
        Annotate(TimeModelInFolder(folder, options, table), folder.filename().string()));
  }
  return table;
}

}  // namespace larder
