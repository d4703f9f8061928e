#include "tools/bench/serve/load.h"

#include <atomic>
#include <chrono>
#include <latch>
#include <mutex>
#include <optional>
#include <random>
#include <thread>

#include "absl/functional/function_ref.h"
#include "tools/bench/harness/measure.h"

namespace larder {
namespace {

// Given a request's number and the current time, returns when the request is due, in seconds from
// the start. Returns nullopt to end the run.
using Schedule = absl::FunctionRef<std::optional<double>(int64_t request, double now)>;

absl::StatusOr<LoadResult> Run(absl::Span<const Caller> callers, Schedule schedule) {
  std::mutex mutex;
  LoadResult result;
  absl::Status failure;
  std::atomic<int64_t> next = 0;
  Stopwatch clock;
  std::latch go(1);
  const auto work = [&](const Caller& call) {
    go.wait();
    while (true) {
      const int64_t request = next++;
      const std::optional<double> due = schedule(request, clock.seconds());
      if (!due) return;
      std::this_thread::sleep_for(std::chrono::duration<double>(*due - clock.seconds()));
      const absl::Status status = call(request);
      const double latency = clock.seconds() - *due;
      const std::scoped_lock lock(mutex);
      if (!absl::IsResourceExhausted(status)) failure.Update(status);
      if (!failure.ok()) return;
      (status.ok() ? result.answered : result.refused).push_back(latency);
    }
  };
  std::vector<std::jthread> threads;
  for (const Caller& caller : callers) threads.emplace_back(work, std::cref(caller));
  clock = Stopwatch();
  go.count_down();
  threads.clear();
  result.seconds = clock.seconds();
  if (!failure.ok()) return failure;
  return result;
}

}  // namespace

absl::StatusOr<LoadResult> RunClosedLoop(absl::Span<const Caller> callers, double seconds) {
  return Run(callers, [&](int64_t request, double now) {
    return now < seconds || request < std::ssize(callers) ? std::optional(now) : std::nullopt;
  });
}

absl::StatusOr<LoadResult> RunOpenLoop(absl::Span<const Caller> callers, double seconds,
                                       double rate) {
  std::mt19937_64 random(1);
  std::exponential_distribution<double> gap(rate);
  std::vector<double> times = {0};
  while (times.back() < seconds) times.push_back(times.back() + gap(random));
  return Run(callers, [&](int64_t request, double) {
    return request < std::ssize(times) ? std::optional(times[request]) : std::nullopt;
  });
}

}  // namespace larder
