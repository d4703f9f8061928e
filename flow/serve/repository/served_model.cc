#include "flow/serve/repository/served_model.h"

#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flow/io/formats/text.h"

namespace larder::serve {

std::string ServedModel::DescribeVersion() const {
  std::string text = "version " + metadata.version;
  std::string_view separator = " generation ";
  for (const GenerationReport& generation : service->Generations())
    absl::StrAppend(&text, std::exchange(separator, ", "), generation.number);
  return text;
}

ModelLabel ServedModel::Label() const {
  const std::optional<VersionPolicy> policy = config.version_policy();
  return {metadata.name, policy && policy->AllowsSeveral() ? metadata.version : ""};
}

std::string ServedModel::WhyNotReady() const {
  if (!has_rows) return "its store has no generation for it";
  return Printable(CheckNotOverwritten(files).message());
}

void ServedModel::CountRequest(bool succeeded, int64_t rows, std::chrono::nanoseconds time) const {
  const auto now = std::chrono::system_clock::now();
  const std::scoped_lock lock(statistics_mutex_);
  ModelStatistics::Requests& requests = succeeded ? statistics_.succeeded : statistics_.failed;
  ++requests.count;
  requests.time += time;
  statistics_.rows += succeeded ? rows : 0;
  statistics_.last_request = now;
}

void ServedModel::BeginStatistics() {
  statistics_ = {.name = metadata.name, .version = metadata.version};
  warm_up_runs_ = RunsSinceLoad();
}

ModelStatistics ServedModel::Statistics() const {
  const int64_t runs = RunsSinceLoad() - warm_up_runs_;
  const std::scoped_lock lock(statistics_mutex_);
  ModelStatistics statistics = statistics_;
  statistics.runs = runs;
  return statistics;
}

int64_t ServedModel::RunsSinceLoad() const {
  int64_t runs = 0;
  for (const sched::StageStats& stage : service->pipeline().stats().stages) {
    for (const sched::ReplicaStats& replica : stage.replicas) runs += replica.report.batches;
  }
  return runs;
}

}  // namespace larder::serve
