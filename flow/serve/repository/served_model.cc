#include "flow/serve/repository/served_model.h"

#include <algorithm>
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
  after_warm_up_ = service->pipeline().stats();
}

ModelStatistics ServedModel::Statistics(absl::Span<const ModelHandle> ensembles) const {
  std::unique_lock lock(statistics_mutex_);
  ModelStatistics statistics = statistics_;
  lock.unlock();
  // A request passes through all stages, and counts once.
  int64_t requests = 0;
  const sched::PipelineStats now = service->pipeline().stats();
  for (size_t stage = 0; stage < now.stages.size(); ++stage)
    requests = std::max(requests, AddWork(now, stage, statistics));
  for (const ModelHandle& ensemble : ensembles) {
    for (size_t step = 0; step < ensemble->members.size(); ++step) {
      const StepModel& member = ensemble->members[step];
      if (member.name == metadata.name && member.version == metadata.version)
        requests += ensemble->AddWork(ensemble->service->pipeline().stats(), step, statistics);
    }
  }
  statistics.requests_run = requests;
  return statistics;
}

int64_t ServedModel::AddWork(const sched::PipelineStats& now, size_t stage,
                             ModelStatistics& statistics) const {
  const auto growth = [&](int64_t sched::ReplicaReport::* counter) {
    int64_t sum = 0;
    for (const sched::ReplicaStats& replica : now.stages[stage].replicas)
      sum += replica.report.*counter;
    for (const sched::ReplicaStats& replica : after_warm_up_.stages[stage].replicas)
      sum -= replica.report.*counter;
    return sum;
  };
  statistics.runs += growth(&sched::ReplicaReport::batches);
  statistics.waiting += std::chrono::nanoseconds(growth(&sched::ReplicaReport::wait_nanoseconds));
  statistics.merging += std::chrono::nanoseconds(growth(&sched::ReplicaReport::merge_nanoseconds));
  statistics.running += std::chrono::nanoseconds(growth(&sched::ReplicaReport::run_nanoseconds));
  statistics.splitting +=
      std::chrono::nanoseconds(growth(&sched::ReplicaReport::split_nanoseconds));
  return growth(&sched::ReplicaReport::requests_run);
}

}  // namespace larder::serve
