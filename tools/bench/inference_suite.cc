#include <algorithm>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/model/model.h"
#include "flow/model/runtime.h"
#include "tools/bench/duel.h"
#include "tools/bench/measure.h"
#include "tools/bench/suites.h"
#include "tools/cli/progress.h"
#include "tools/cli/work_folder.h"
#include "tools/reference/onnx_runtime.h"
#include "tools/synthetic/dlrm.h"
#include "tools/synthetic/dlrm_requests.h"

namespace larder {
namespace {

absl::Status TimeModel(const DlrmSpec& spec, const BenchOptions& options, TextTable& table) {
  const std::string name = spec.bags ? "dlrm_bags" : "dlrm";
  Progress progress;
  progress.Show("Generating and loading " + name);
  LARDER_ASSIGN_OR_RETURN(const WorkFolder folder, WorkFolder::Create(options.work_dir));
  const std::string path = folder.PathOf(name + ".onnx");
  LARDER_RETURN_IF_ERROR(WriteDlrm(spec, path));
  LARDER_ASSIGN_OR_RETURN(const auto runtime, Runtime::Create({.threads = options.threads}));
  LARDER_ASSIGN_OR_RETURN(const std::shared_ptr<const Model> model, runtime->Load(path));
  if (std::ranges::any_of(model->Tables(), &TableReport::cached)) {
    return absl::ResourceExhaustedError("the tables are too large to be resident; lower --rows");
  }
  LARDER_ASSIGN_OR_RETURN(const auto session, OnnxRuntimeSession::Create(path, options.threads));
  const std::array<Contestant, 2> contestants = {
      [&](absl::Span<const Tensor> inputs) { return model->Run(inputs); },
      [&](absl::Span<const Tensor> inputs) { return session->Run(inputs); }};

  DlrmRequests requests(spec, /*seed=*/1);
  for (const int64_t batch_size : options.batch_sizes) {
    const std::string what = absl::StrCat(name, " at batch ", batch_size);
    progress.Show("Timing " + what);
    const auto times =
        Duel(contestants, [&] { return requests.NextBatch(batch_size); }, options.seconds);
    if (!times.ok()) return Annotate(times.status(), what);
    const auto& [ours, theirs] = *times;
    table.push_back(
        {name, absl::StrCat(batch_size), FormatMilliseconds(Percentile(ours, 50)),
         FormatMilliseconds(Percentile(ours, 99)), FormatMilliseconds(Percentile(theirs, 50)),
         FormatMilliseconds(Percentile(theirs, 99)),
         FormatRatio(Percentile(theirs, 50) / Percentile(ours, 50)), absl::StrCat(ours.size())});
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TextTable> InferenceSuite(const BenchOptions& options) {
  TextTable table = {{"Model", "Batch", "Larder p50 ms", "p99", "ONNX Runtime p50 ms", "p99",
                      "Speed-up", "Batches"}};
  for (const bool bags : {false, true}) {
    LARDER_RETURN_IF_ERROR(TimeModel({.bags = bags, .rows = options.rows}, options, table));
  }
  return table;
}

}  // namespace larder
