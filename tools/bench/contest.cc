#include "tools/bench/contest.h"

#include <algorithm>
#include <memory>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/model/runtime.h"
#include "flow/reference/onnx_runtime.h"
#include "tools/bench/harness/measure.h"

namespace larder {

absl::StatusOr<Contest> Contest::Load(const std::string& path, int threads) {
  LARDER_ASSIGN_OR_RETURN(const auto runtime, Runtime::Create({.threads = threads}));
  LARDER_ASSIGN_OR_RETURN(const std::shared_ptr<const Model> model, runtime->Load(path));
  if (std::ranges::any_of(model->Tables(), &TableReport::cached)) {
    return absl::ResourceExhaustedError(
        absl::StrCat(path, ": the tables are too large to be resident"));
  }
  LARDER_ASSIGN_OR_RETURN(const std::shared_ptr<OnnxRuntimeSession> session,
                          OnnxRuntimeSession::Create(path, threads));
  return Contest{
      model->signature(),
      {InThisProcess([model](absl::Span<const Tensor> inputs) { return model->Run(inputs); }),
       InThisProcess([session](absl::Span<const Tensor> inputs) { return session->Run(inputs); })}};
}

std::string FormatLatency(const std::vector<double>& seconds) {
  return absl::StrCat(FormatMilliseconds(Percentile(seconds, 50)), " / ",
                      FormatMilliseconds(Percentile(seconds, 99)));
}

std::string FormatSpeedUp(const std::vector<std::vector<double>>& times) {
  double rival = Percentile(times[1], 50);
  for (size_t i = 2; i < times.size(); ++i) rival = std::min(rival, Percentile(times[i], 50));
  return FormatRatio(rival / Percentile(times[0], 50));
}

}  // namespace larder
