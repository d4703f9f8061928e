#include "flow/sched/stage/replica.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/status.h"

namespace larder::sched {
namespace {

constexpr int kMaxWorkers = 2;
constexpr std::chrono::milliseconds kQuickFailure{100};

// Whether the error is caused by the request rather than by the replica.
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
      batch_queue_(batching, merger_),
      workers_left_(std::min(kMaxWorkers, model_->capacity())) {
  for (int left = workers_left_; left > 0; --left) workers_.emplace_back([this] { RunWorker(); });
}

void Replica::Add(Message message) {
  const std::optional<int64_t> rows = merger_.MergeableRows(message.tensors);
  {
    const std::scoped_lock lock(mutex_);
    ++added_;
  }
  batch_queue_.Add({std::move(message), rows});
}

void Replica::Join() {
  for (std::thread& worker : workers_) worker.join();
  workers_.clear();
  model_->Unload();
}

void Replica::RunWorker() {
  while (true) {
    std::vector<Job> jobs = batch_queue_.Take();
    if (jobs.empty()) break;
    sinks_.has_room();
    const int64_t taken = std::ssize(jobs);
    std::erase_if(jobs, IsAbandoned);
    const Clock::time_point start = Clock::now();
    BatchResults batch = {.requests = std::ssize(jobs)};
    for (const Job& job : jobs) batch.waited += start - std::min(start, job.message.waiting_since);
    if (!jobs.empty()) RecordOrBisect(jobs, RunMerged(jobs, batch), batch);
    const Clock::time_point end = Clock::now();
    for (Message& result : batch.results) result.waiting_since = end;
    // The report goes before the results, so that the router knows that this batch has finished by
    // the time a caller sends its next request.
    sinks_.report(Count(taken, batch, end - start));
    if (!batch.results.empty()) sinks_.results(std::move(batch.results));
    // The run ends after the results are delivered, so that the next batch can collect new requests
    // from all of this batch's callers, and not only from the first.
    batch_queue_.EndRun();
  }
  std::unique_lock lock(mutex_);
  if (--workers_left_ > 0) return;
  lock.unlock();
  sinks_.finished();
}

// A failed batch is halved and retried until each bad request runs alone, which also makes its
// error name its own row. If both halves fail through the replica's fault, the halving stops,
// because smaller batches would only fail in the same way. The exception is a quick Unavailable: a
// model whose store is down can still answer the requests whose rows it has cached.
void Replica::RecordOrBisect(absl::Span<const Job> jobs, Outcome outcome, BatchResults& batch) {
  if (!outcome.ok() && std::ranges::all_of(jobs, IsAbandoned)) return;
  if (outcome.ok() || jobs.size() == 1) return Record(jobs, std::move(outcome), batch);
  const absl::Span<const Job> halves[] = {jobs.first(jobs.size() / 2),
                                          jobs.subspan(jobs.size() / 2)};
  const Clock::time_point start = Clock::now();
  Outcome outcomes[] = {RunMerged(halves[0], batch), RunMerged(halves[1], batch)};
  const bool was_quick = Clock::now() - start < kQuickFailure;
  const bool is_hopeless = std::ranges::all_of(outcomes, [&](const Outcome& half) {
    return IsReplicasFault(half.status()) && !(was_quick && absl::IsUnavailable(half.status()));
  });
  for (const int i : {0, 1}) {
    is_hopeless ? Record(halves[i], std::move(outcomes[i]), batch)
                : RecordOrBisect(halves[i], std::move(outcomes[i]), batch);
  }
}

void Replica::Record(absl::Span<const Job> jobs, Outcome outcome, BatchResults& batch) const {
  absl::Status status = outcome.status();
  batch.any_succeeded |= status.ok();
  batch.replica_failed |= IsReplicasFault(status);
  if (!status.ok() && jobs.size() > 1) {
    // Drops any row that the error blames, because the row may belong to another caller's request.
    status = Annotate({status.code(), status.message()}, "a merged batch failed");
  }
  for (size_t i = 0; i < jobs.size(); ++i) {
    const Message& request = jobs[i].message;
    if (!status.ok()) {
      batch.results.push_back(request.Failed(status));
      continue;
    }
    Message& result = batch.results.emplace_back(request.With(std::move(outcome->outputs[i])));
    for (const Note& note : outcome->notes) result.notes.push_back({stage_, note.name, note.value});
  }
}

Replica::Outcome Replica::RunMerged(absl::Span<const Job> jobs, BatchResults& batch) {
  ++batch.runs;
  const Message& first = jobs.front().message;
  const std::function<bool()> is_abandoned = [jobs] {
    return std::ranges::all_of(jobs, IsAbandoned);
  };
  if (jobs.size() == 1) {
    LARDER_ASSIGN_OR_RETURN(Outputs outputs, model_->Run(first, is_abandoned));
    RunOutputs alone = {.notes = std::move(outputs.notes)};
    alone.outputs.push_back(std::move(outputs.tensors));
    return alone;
  }
  std::vector<const Merger::Tensors*> requests;
  std::vector<int64_t> rows;
  for (const Job& job : jobs) {
    requests.push_back(&job.message.tensors);
    rows.push_back(*job.rows);
  }
  const Clock::time_point merge_start = Clock::now();
  LARDER_ASSIGN_OR_RETURN(Merger::Tensors inputs, merger_.Merge(requests));
  batch.merging += Clock::now() - merge_start;
  LARDER_ASSIGN_OR_RETURN(Outputs outputs,
                          model_->Run(first.With(std::move(inputs)), is_abandoned));
  const Clock::time_point split_start = Clock::now();
  std::optional<std::vector<Merger::Tensors>> parts = Merger::Split(outputs.tensors, rows);
  batch.splitting += Clock::now() - split_start;
  if (!parts.has_value()) return absl::InternalError("the outputs' rows are not the inputs'");
  return RunOutputs{*std::move(parts), std::move(outputs.notes)};
}

ReplicaReport Replica::Count(int64_t jobs, const BatchResults& batch, Clock::duration time) {
  const std::scoped_lock lock(mutex_);
  report_.finished += jobs;
  report_.depth = added_ - report_.finished;
  report_.batches += batch.runs;
  report_.requests_run += batch.requests;
  report_.wait_nanoseconds += std::chrono::nanoseconds(batch.waited).count();
  const auto for_each_request = [&](std::chrono::nanoseconds part) {
    return batch.requests * part.count();
  };
  report_.merge_nanoseconds += for_each_request(batch.merging);
  report_.run_nanoseconds += for_each_request(time - batch.merging - batch.splitting);
  report_.split_nanoseconds += for_each_request(batch.splitting);
  if (batch.any_succeeded) report_.last_batch_nanoseconds = std::chrono::nanoseconds(time).count();
  if (batch.any_succeeded || batch.replica_failed) report_.healthy = batch.any_succeeded;
  return report_;
}

}  // namespace larder::sched
