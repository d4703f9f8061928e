#include "flow/sched/stage/replica.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/status.h"

namespace larder::sched {
namespace {

constexpr int kMaxLanes = 2;

// Whether the error says something of the request rather than of the replica.
bool IsRequestsFault(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsOutOfRange(status) || absl::IsNotFound(status);
}

bool IsReplicasFault(const absl::Status& status) {
  return !status.ok() && !IsRequestsFault(status);
}

bool IsAbandoned(const Job& job) { return job.message.abandoned.stop_requested(); }

}  // namespace

Replica::Replica(std::string stage, std::unique_ptr<ModelProxy> model, const Batching& batching,
                 Sinks sinks)
    : stage_(std::move(stage)),
      model_(std::move(model)),
      merger_(model_->signature(), batching.max_rows),
      sinks_(std::move(sinks)),
      inbox_(batching),
      lanes_left_(std::min(kMaxLanes, model_->capacity())) {
  for (int left = lanes_left_; left > 0; --left) lanes_.emplace_back([this] { RunLane(); });
}

void Replica::Add(Message message) {
  const std::optional<int64_t> rows = merger_.MergeableRows(message.tensors);
  {
    const std::scoped_lock lock(mutex_);
    ++added_;
  }
  inbox_.Add({std::move(message), rows});
}

void Replica::Join() {
  for (std::thread& lane : lanes_) lane.join();
  lanes_.clear();
  model_->Unload();
}

void Replica::RunLane() {
  while (true) {
    std::vector<Job> jobs = inbox_.Take();
    if (jobs.empty()) break;
    sinks_.has_room();
    const int64_t taken = std::ssize(jobs);
    std::erase_if(jobs, IsAbandoned);
    const Clock::time_point start = Clock::now();
    Tally tally;
    if (!jobs.empty()) Settle(jobs, RunMerged(jobs, tally), tally);
    // First, so that a caller's next request meets a router that knows of this one.
    sinks_.report(Count(taken, tally, Clock::now() - start));
    if (!tally.results.empty()) sinks_.results(std::move(tally.results));
    // Last, so that the next batch is not just the first caller to ask again.
    inbox_.EndRun();
  }
  std::unique_lock lock(mutex_);
  if (--lanes_left_ > 0) return;
  lock.unlock();
  sinks_.finished();
}

// A batch that failed is halved until the culprits stand alone, which also makes their errors name
// their own rows. If neither half is to blame, smaller ones would only meet the same trouble again.
void Replica::Settle(absl::Span<const Job> jobs, Outcome outcome, Tally& tally) {
  if (outcome.ok() || jobs.size() == 1) return Record(jobs, std::move(outcome), tally);
  if (std::ranges::all_of(jobs, IsAbandoned)) return;
  const absl::Span<const Job> halves[] = {jobs.first(jobs.size() / 2),
                                          jobs.subspan(jobs.size() / 2)};
  Outcome outcomes[] = {RunMerged(halves[0], tally), RunMerged(halves[1], tally)};
  const bool is_hopeless =
      IsReplicasFault(outcomes[0].status()) && IsReplicasFault(outcomes[1].status());
  for (const int i : {0, 1}) {
    is_hopeless ? Record(halves[i], std::move(outcomes[i]), tally)
                : Settle(halves[i], std::move(outcomes[i]), tally);
  }
}

void Replica::Record(absl::Span<const Job> jobs, Outcome outcome, Tally& tally) const {
  absl::Status status = outcome.status();
  tally.answered |= status.ok();
  tally.broke |= IsReplicasFault(status);
  if (!status.ok() && jobs.size() > 1) {
    // Without the row that it may blame, which is another caller's.
    status = Annotate({status.code(), status.message()}, "a merged batch failed");
  }
  for (size_t i = 0; i < jobs.size(); ++i) {
    const Message& request = jobs[i].message;
    if (!status.ok()) {
      tally.results.push_back(request.Failed(status));
      continue;
    }
    Message& result = tally.results.emplace_back(request.With(std::move(outcome->outputs[i])));
    for (const Note& note : outcome->notes) result.notes.push_back({stage_, note.name, note.value});
  }
}

Replica::Outcome Replica::RunMerged(absl::Span<const Job> jobs, Tally& tally) {
  ++tally.runs;
  const Message& first = jobs.front().message;
  if (jobs.size() == 1) {
    LARDER_ASSIGN_OR_RETURN(Outputs outputs, model_->Run(first));
    Run alone = {.notes = std::move(outputs.notes)};
    alone.outputs.push_back(std::move(outputs.tensors));
    return alone;
  }
  std::vector<const Merger::Tensors*> requests;
  std::vector<int64_t> rows;
  for (const Job& job : jobs) {
    requests.push_back(&job.message.tensors);
    rows.push_back(*job.rows);
  }
  LARDER_ASSIGN_OR_RETURN(Merger::Tensors inputs, merger_.Merge(requests));
  LARDER_ASSIGN_OR_RETURN(Outputs outputs, model_->Run(first.With(std::move(inputs))));
  std::optional<std::vector<Merger::Tensors>> parts = Merger::Split(outputs.tensors, rows);
  if (!parts.has_value()) return absl::InternalError("the outputs' rows are not the inputs'");
  return Run{*std::move(parts), std::move(outputs.notes)};
}

ReplicaReport Replica::Count(int64_t jobs, const Tally& tally, Clock::duration time) {
  const std::scoped_lock lock(mutex_);
  report_.finished += jobs;
  report_.depth = added_ - report_.finished;
  report_.batches += tally.runs;
  if (tally.answered) report_.last_batch_nanoseconds = std::chrono::nanoseconds(time).count();
  if (tally.answered || tally.broke) report_.healthy = tally.answered;
  return report_;
}

}  // namespace larder::sched
