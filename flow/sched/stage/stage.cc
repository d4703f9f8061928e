#include "flow/sched/stage/stage.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flow/sched/stage_errors.h"
#include "flow/tensors.h"

namespace larder::sched {

QueueOptions StatusQueueOptions(std::string_view stage, int replicas) {
  return {
      .name = absl::StrCat(stage, "/status"), .device = "cpu", .capacity = 2 * int64_t{replicas}};
}

Stage::Stage(StageOptions options, std::vector<std::unique_ptr<ModelProxy>> models)
    : options_(std::move(options)),
      status_(StatusQueueOptions(options_.name, static_cast<int>(models.size()))),
      router_(static_cast<int>(models.size()), options_.settings),
      results_({.name = absl::StrCat(options_.name, "/results")}),
      fan_out_([this] { return NextResult(); }, options_.outputs),
      fan_in_(
          DescribeStage(options_.name), options_.inputs, options_.settings.alignment,
          {.offer = [this](Message& message) { return Route(message); }, .drop = options_.on_drop}),
      unfinished_(static_cast<int>(models.size())) {
  status_.SetReader([this] { ReadReports(); });
  results_.SetReader([this] { fan_out_.Wake(); });
  results_.SetWriter([this] { fan_in_.Wake(); });
  for (std::unique_ptr<ModelProxy>& model : models) {
    const Replica::Sinks sinks = SinksFor(static_cast<int>(replicas_.size()));
    replicas_.push_back(std::make_unique<Replica>(options_.name, std::move(model),
                                                  options_.settings.batching, sinks));
  }
  fan_in_.Wake();
}

Replica::Sinks Stage::SinksFor(int replica) {
  return {.has_room = [this] { fan_in_.Wake(); },
          .report =
              [this, replica](ReplicaReport report) {
                if (options_.settings.scheduling == Scheduling::kUnreported) return;
                report.replica = replica;
                status_.Push(report).IgnoreError();
              },
          .results =
              [this](std::vector<Message> results) {
                for (Message& result : results)
                  result.status = BlameStage(result.status, options_.name);
                results_.Push(std::move(results)).IgnoreError();
              },
          .finished =
              [this] {
                if (--unfinished_ == 0)
                  results_.Push({Message{.end_of_stream = true}}).IgnoreError();
              }};
}

bool Stage::Route(Message& message) {
  if (message.end_of_stream) {
    for (const auto& replica : replicas_) replica->Close();
    return true;
  }
  if (message.status.ok() && !options_.inputs_fit) {
    const absl::Status fit = CheckInputs(replicas_.front()->model().signature(), message.tensors);
    if (!fit.ok()) message = message.Failed(BlameStage(fit, options_.name));
  }
  if (!message.status.ok()) {
    std::vector<Message> alone = {message};
    return results_.TryPush(alone) != PushResult::kFull;
  }

  std::unique_lock lock(mutex_);
  const std::optional<int> chosen =
      router_.Assign([&](int replica) { return replicas_[replica]->HasRoom(); }, Clock::now());
  lock.unlock();
  if (chosen.has_value()) replicas_[*chosen]->Add(std::move(message));
  return chosen.has_value();
}

std::optional<Message> Stage::NextResult() {
  if (leaving_.empty()) {
    std::optional<std::vector<Message>> batch = results_.TryPop();
    if (!batch.has_value()) return std::nullopt;
    leaving_ = *std::move(batch);
    std::ranges::reverse(leaving_);
  }
  Message next = std::move(leaving_.back());
  leaving_.pop_back();
  return next;
}

void Stage::ReadReports() {
  {
    const std::scoped_lock lock(mutex_);
    while (const auto report = status_.TryPop()) router_.OnReport(*report, Clock::now());
  }
  fan_in_.Wake();  // A change of health may let a waiting request be routed.
}

StageStats Stage::stats() const {
  StageStats stats{.name = options_.name};
  const std::scoped_lock lock(mutex_);
  for (int i = 0; i < std::ssize(replicas_); ++i) {
    const ModelProxy& model = replicas_[i]->model();
    stats.replicas.push_back({.device = model.device(),
                              .physical_device = model.physical_device(),
                              .model_id = model.id(),
                              .report = router_.latest(i)});
  }
  return stats;
}

void Stage::Stop() {
  for (const QueueBinding& input : options_.inputs) input.queue->Close();
  // Route closes the replicas when the end of the stream arrives, after all earlier messages.
  for (const auto& replica : replicas_) replica->Join();
  fan_in_.StopTimer();
}

}  // namespace larder::sched
