// Measures how fast a device scores the benchmark's DLRMs, compared with the host's CPU.

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/work_folder.h"
#include "flow/io/formats/text_table.h"
#include "flow/synthetic/dlrm.h"
#include "flow/synthetic/dlrm_requests.h"
#include "tools/bench/harness/measure.h"
#include "tools/bench/harness/time_in_turns.h"
#include "tools/cli/command.h"
#include "tools/cli/progress.h"
#include "tools/device_check/checks.h"

namespace larder {
namespace {

// Loads the model three times: on the device with resident tables, on the device with a 10% cache,
// and on the CPU.
absl::StatusOr<std::vector<Contestant>> LoadContestants(const std::string& path,
                                                        const RuntimeOptions& on_device) {
  RuntimeOptions cached = on_device;
  cached.device_cache = CacheSize::Percent(10);
  cached.host_cache = CacheSize::Bytes(0);
  std::vector<Contestant> contestants;
  for (const RuntimeOptions& options : {on_device, cached, {.threads = on_device.threads}}) {
    LARDER_ASSIGN_OR_RETURN(const std::unique_ptr<Runtime> runtime, Runtime::Create(options));
    LARDER_ASSIGN_OR_RETURN(const std::shared_ptr<const Model> model, runtime->Load(path));
    contestants.push_back(
        InThisProcess([model](absl::Span<const Tensor> inputs) { return model->Run(inputs); }));
  }
  return contestants;
}

absl::Status TimeModel(const DlrmSpec& spec, const CheckOptions& options, TextTable& table) {
  const std::string name = spec.bags ? "dlrm_bags" : "dlrm";
  ProgressLine progress;
  progress.Show("Writing " + name);
  LARDER_ASSIGN_OR_RETURN(const WorkFolder folder, WorkFolder::Create());
  const std::string path = folder.PathOf("model.onnx");
  LARDER_RETURN_IF_ERROR(WriteDlrm(spec, path));
  LARDER_ASSIGN_OR_RETURN(const auto contestants, LoadContestants(path, options.runtime));

  // Warms up the cache. Looking up as many ids as a table has rows leaves the cache nearly full.
  DlrmRequests requests(spec, /*seed=*/1);
  const int64_t largest = std::ranges::max(options.batch_sizes);
  const int64_t ids = largest * (spec.bags ? DlrmRequests::kIdsPerBag : 1);
  for (int64_t seen = 0; seen < spec.rows && options.seconds > 0; seen += ids) {
    LARDER_RETURN_IF_ERROR(contestants[1]({requests.NextBatch(largest)}, /*limit=*/0).status());
  }

  for (const int64_t rows : options.batch_sizes) {
    progress.Show(absl::StrCat("Timing ", name, " at a batch of ", rows));
    LARDER_ASSIGN_OR_RETURN(
        const auto times,
        TimeInTurns(contestants, [&] { return requests.NextBatch(rows); }, options.seconds));
    table.push_back({name, absl::StrCat(rows)});
    for (const std::vector<double>& seconds : times) {
      table.back().push_back(FormatMilliseconds(Percentile(seconds, 50)));
    }
    table.back().push_back(absl::StrCat(times.front().size()));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status TimeInference(const CheckOptions& options) {
  const int64_t rows = options.rows / 10;
  TextTable table = {{"Model", "Batch", "Resident ms", "10% cache ms", "CPU ms", "Batches"}};
  for (const bool bags : {false, true}) {
    LARDER_RETURN_IF_ERROR(TimeModel({.bags = bags, .rows = rows}, options, table));
  }
  return Print(absl::StrCat("\n", options.runtime.device, " beside ", CpuName(), ": tables of ",
                            rows, " rows; the median time of a call\n\n",
                            FormatMarkdownTable(std::move(table))));
}

}  // namespace larder
