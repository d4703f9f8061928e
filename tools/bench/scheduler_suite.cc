#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/status.h"
#include "base/work_folder.h"
#include "flow/model/runtime.h"
#include "flow/model/service/service.h"
#include "flow/sched/pipeline.h"
#include "flow/sched/plugin/function_loader.h"
#include "flow/synthetic/dlrm.h"
#include "flow/synthetic/dlrm_requests.h"
#include "tools/bench/harness/measure.h"
#include "tools/bench/suites.h"
#include "tools/cli/progress.h"

namespace larder {
namespace {

using Inputs = std::vector<Tensor>;
using Seconds = std::chrono::duration<double>;

constexpr int kCallers = 64;
constexpr int64_t kBatch = 64;
constexpr int kSlowdown = 5;

// The total number of turns in a comparison. The two sides alternate, with a pause before each
// turn.
int TurnsIn(double seconds) { return 2 * static_cast<int>(std::clamp(seconds, 1.0, 10.0)); }

// The requests are views of one large batch. A million separate tiny tensors would each miss the
// processor's cache, which a real caller's fresh inputs do not.
std::vector<Inputs> Traffic(const DlrmSpec& spec, int64_t rows) {
  constexpr int64_t kRowsInAll = 1 << 15;
  const Inputs all = DlrmRequests(spec, /*seed=*/1).NextBatch(kRowsInAll);
  std::vector<Inputs> traffic;
  for (int64_t begin = 0; begin < kRowsInAll; begin += rows) {
    Inputs& inputs = traffic.emplace_back();
    for (const Tensor& input : all) inputs.push_back(input.Rows(begin, begin + rows));
  }
  return traffic;
}

// A way to run `callers` callers, each of which waits for an answer before it sends its next
// request. Returns the requests a second.
using Callers = absl::StatusOr<double> (*)(sched::Pipeline& pipeline,
                                           const std::vector<Inputs>& traffic, int callers,
                                           double seconds);

absl::StatusOr<double> CallFromThreads(sched::Pipeline& pipeline,
                                       const std::vector<Inputs>& traffic, int callers,
                                       double seconds) {
  std::atomic<size_t> sent = 0;
  std::vector<absl::Status> statuses(callers);
  std::vector<std::thread> threads;
  const Stopwatch watch;
  for (absl::Status& status : statuses) {
    threads.emplace_back([&] {
      do {
        status = pipeline.Call({traffic[sent++ % traffic.size()]}).status();
      } while (status.ok() && watch.seconds() < seconds);
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const absl::Status& status : statuses) LARDER_RETURN_IF_ERROR(status);
  return static_cast<double>(sent) / watch.seconds();
}

absl::StatusOr<double> CallFromCallbacks(sched::Pipeline& pipeline,
                                         const std::vector<Inputs>& traffic, int callers,
                                         double seconds) {
  using Ending = std::shared_ptr<std::promise<absl::Status>>;
  std::atomic<size_t> sent = 0;
  const Stopwatch watch;
  const std::function<void(Ending)> ask = [&](const Ending& ending) {
    const auto again = [&, ending](const sched::Response& response) {
      response.ok() && watch.seconds() < seconds ? ask(ending)
                                                 : ending->set_value(response.status());
    };
    const auto accepted = pipeline.Submit({traffic[sent++ % traffic.size()]}, again);
    if (!accepted.ok()) ending->set_value(accepted.status());
  };
  std::vector<std::future<absl::Status>> endings;
  for (int i = 0; i < callers; ++i) {
    const auto ending = std::make_shared<Ending::element_type>();
    endings.push_back(ending->get_future());
    ask(ending);
  }
  absl::Status status;
  for (std::future<absl::Status>& ending : endings) status.Update(ending.get());
  LARDER_RETURN_IF_ERROR(status);
  return static_cast<double>(sent) / watch.seconds();
}

absl::StatusOr<std::vector<std::string>> CompareThroughput(std::string what, Callers call,
                                                           sched::Pipeline& with,
                                                           sched::Pipeline& without,
                                                           const std::vector<Inputs>& traffic,
                                                           int callers, double seconds) {
  std::vector<double> rates[2];
  for (int turn = 0; turn < TurnsIn(seconds); ++turn) {
    LetThreadsSettle();
    LARDER_ASSIGN_OR_RETURN(
        rates[turn % 2].emplace_back(),
        call(turn % 2 == 0 ? with : without, traffic, callers, seconds / TurnsIn(seconds)));
  }
  const double better = Percentile(rates[0], 50);
  const double worse = Percentile(rates[1], 50);
  return std::vector<std::string>{std::move(what), absl::StrFormat("%.0f", better),
                                  absl::StrFormat("%.0f", worse), FormatRatio(better / worse)};
}

absl::StatusOr<std::vector<std::string>> CompareLatency(sched::Pipeline& pipeline,
                                                        const Model& model,
                                                        const std::vector<Inputs>& traffic,
                                                        double seconds) {
  std::vector<double> times[2];
  size_t sent = 0;
  for (int turn = 0; turn < TurnsIn(seconds); ++turn) {
    LetThreadsSettle();
    const Stopwatch block;
    do {
      const Inputs& inputs = traffic[sent++ % traffic.size()];
      const Stopwatch watch;
      LARDER_RETURN_IF_ERROR(turn % 2 == 0 ? pipeline.Call({inputs}).status()
                                           : model.Run(inputs).status());
      times[turn % 2].push_back(watch.seconds());
    } while (block.seconds() < seconds / TurnsIn(seconds));
  }
  const double with = Percentile(times[0], 50);
  const double without = Percentile(times[1], 50);
  return std::vector<std::string>{"Scheduler: ms for a lone batch of 64", FormatMilliseconds(with),
                                  FormatMilliseconds(without), FormatRatio(with / without)};
}

// The device "slow" sleeps after each run, to imitate a device that takes kSlowdown times as long.
std::shared_ptr<sched::Loader> UnequalDevices(const Model& model) {
  return sched::MakeFunctionLoader([&model](const std::string& device) {
    const auto run =
        [&model, is_slow = device == "slow"](absl::Span<const Tensor> inputs) -> sched::Response {
      const Stopwatch watch;
      LARDER_ASSIGN_OR_RETURN(std::vector<Tensor> outputs, model.Run(inputs));
      if (is_slow) std::this_thread::sleep_for(Seconds((kSlowdown - 1) * watch.seconds()));
      return sched::Outputs{std::move(outputs)};
    };
    return sched::DeviceFunctions{.load = [&model, run](const LarderLoadRequest&) {
      return sched::ModelFunctions{model.signature(), run};
    }};
  });
}

absl::Status TimeBatchingAndOverhead(const std::string& path, const DlrmSpec& spec,
                                     const BenchOptions& options, TextTable& table) {
  ThreadPool pool(options.threads);
  LARDER_ASSIGN_OR_RETURN(const auto runtime, Runtime::Create({.pool = &pool}));
  LARDER_ASSIGN_OR_RETURN(const auto model, runtime->Load(path));
  const auto serve = [&](sched::Batching batching) -> absl::StatusOr<std::unique_ptr<Service>> {
    LARDER_ASSIGN_OR_RETURN(
        const auto host, ServiceHost::Create({.runtime = {.pool = &pool}, .batching = batching}));
    return host->Load(path);
  };
  LARDER_ASSIGN_OR_RETURN(const auto merging, serve({}));
  LARDER_ASSIGN_OR_RETURN(const auto single, serve({.max_rows = 1}));
  const std::vector<Inputs> rows = Traffic(spec, 1);
  for (const auto& [kind, call] :
       {std::pair("threads", &CallFromThreads), std::pair("callbacks", &CallFromCallbacks)}) {
    LARDER_ASSIGN_OR_RETURN(
        table.emplace_back(),
        CompareThroughput(absl::StrFormat("Batching: single rows a second from 64 %s", kind), call,
                          merging->pipeline(), single->pipeline(), rows, kCallers,
                          options.seconds));
  }
  LARDER_ASSIGN_OR_RETURN(
      table.emplace_back(),
      CompareLatency(merging->pipeline(), *model, Traffic(spec, kBatch), options.seconds));
  return absl::OkStatus();
}

absl::Status TimeUnequalReplicas(const std::string& path, const DlrmSpec& spec,
                                 const BenchOptions& options, TextTable& table) {
  LARDER_ASSIGN_OR_RETURN(const auto runtime, Runtime::Create({.threads = 1}));
  LARDER_ASSIGN_OR_RETURN(const auto model, runtime->Load(path));
  sched::Loaders loaders(UnequalDevices(*model));
  const auto serve = [&](sched::Scheduling scheduling) {
    const sched::StageSettings settings = {.batching = {.max_rows = 1}, .scheduling = scheduling};
    return sched::Pipeline::Create(
        {.stages = {{.model = path, .devices = {"fast", "slow"}, .settings = settings}}}, loaders);
  };
  LARDER_ASSIGN_OR_RETURN(const auto dynamic, serve(sched::Scheduling::kDynamic));
  LARDER_ASSIGN_OR_RETURN(const auto in_turn, serve(sched::Scheduling::kRoundRobin));
  LARDER_ASSIGN_OR_RETURN(
      table.emplace_back(),
      CompareThroughput("Dynamic scheduling: batches a second, one of two replicas 5x slower",
                        CallFromThreads, *dynamic, *in_turn, Traffic(spec, kBatch), /*callers=*/8,
                        options.seconds));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TextTable> SchedulerSuite(const BenchOptions& options) {
  const DlrmSpec spec = {.rows = options.rows};
  ProgressLine progress;
  progress.Show("Generating dlrm");
  LARDER_ASSIGN_OR_RETURN(const WorkFolder folder, WorkFolder::Create(options.work_dir));
  const std::string path = folder.PathOf("dlrm.onnx");
  LARDER_RETURN_IF_ERROR(WriteDlrm(spec, path));
  progress.Show("Timing the scheduler");
  TextTable table = {{"Feature and measure", "With", "Without", "Ratio"}};
  LARDER_RETURN_IF_ERROR(TimeBatchingAndOverhead(path, spec, options, table));
  LARDER_RETURN_IF_ERROR(TimeUnequalReplicas(path, spec, options, table));
  return table;
}

}  // namespace larder
