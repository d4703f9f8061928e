#include <algorithm>
#include <cstdint>
#include <ctime>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/status.h"
#include "base/work_folder.h"
#include "flow/model/service/service.h"
#include "flow/serve/server.h"
#include "flow/synthetic/dlrm.h"
#include "flow/synthetic/dlrm_requests.h"
#include "tools/bench/harness/measure.h"
#include "tools/bench/serve/callers.h"
#include "tools/bench/serve/load.h"
#include "tools/bench/serve/serve_suite.h"

namespace larder {
namespace {

constexpr int kCallers = 64;
constexpr int64_t kLargeRows = 64;

using Threads = std::vector<std::string>;

absl::StatusOr<Threads> ListThreads() { return ListFolder("/proc/self/task"); }

// A thread's schedstat starts with its nanoseconds on a core.
double CpuSecondsOf(const Threads& threads) {
  double total = 0;
  for (const std::string& id : threads)
    total += std::stod(ReadFile(absl::StrCat("/proc/self/task/", id, "/schedstat")).value_or("0"));
  return total / 1e9;
}

// Requests a second, and the CPU seconds that each takes.
struct Cost {
  double rate = 0;
  double cpu = 0;
};

absl::StatusOr<Cost> MeasureRuns(const std::string& path, const DlrmSpec& spec,
                                 const BenchOptions& options) {
  LARDER_ASSIGN_OR_RETURN(const auto model,
                          LoadModelOrPipeline(path, {.threads = options.threads}));
  model->WaitUntilWarm();
  DlrmRequests traffic(spec, /*seed=*/1);
  std::vector<std::vector<Tensor>> batches(1024);
  for (std::vector<Tensor>& batch : batches) batch = traffic.NextBatch(kLargeRows);
  size_t runs = 0;
  const auto run = [&] { return model->Run(batches[runs++ % batches.size()]).status(); };
  LARDER_RETURN_IF_ERROR(RepeatFor(options.seconds / 6, run));  // Warms up.
  runs = 0;
  const Stopwatch watch;
  const std::clock_t start = std::clock();
  LARDER_RETURN_IF_ERROR(RepeatFor(options.seconds / 3, run));
  const auto count = static_cast<double>(runs);
  return Cost{count / watch.seconds(),
              static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / count};
}

absl::StatusOr<Cost> MeasureCalls(const serve::Server& server, const Threads& threads,
                                  Transport transport, const Requests& requests, double seconds) {
  std::vector<Caller> callers(kCallers);
  for (Caller& caller : callers) {
    LARDER_ASSIGN_OR_RETURN(caller, Connect(server, transport, requests));
  }
  LARDER_RETURN_IF_ERROR(RunClosedLoop(callers, seconds / 2).status());  // Warms up.
  const double start = CpuSecondsOf(threads);
  LARDER_ASSIGN_OR_RETURN(const LoadResult result, RunClosedLoop(callers, seconds));
  const auto count = static_cast<double>(result.answered.size());
  return Cost{count / result.seconds, (CpuSecondsOf(threads) - start) / count};
}

// Returns the costs over HTTP and then gRPC, each for kLargeRows and then for one row.
absl::StatusOr<std::vector<Cost>> MeasureServer(const std::string& path, const DlrmSpec& spec,
                                                const sched::Batching& batching,
                                                const BenchOptions& options) {
  LARDER_ASSIGN_OR_RETURN(const Threads before, ListThreads());
  LARDER_ASSIGN_OR_RETURN(
      const std::unique_ptr<ServiceHost> host,
      ServiceHost::Create({.runtime = {.threads = options.threads}, .batching = batching}));
  LARDER_ASSIGN_OR_RETURN(serve::ModelFiles files, serve::ModelFiles::Single("dlrm", path));
  LARDER_ASSIGN_OR_RETURN(const std::unique_ptr<serve::Server> server,
                          serve::Server::Start(std::move(files), *host, {}));
  server->repository().InService().front()->service->WaitUntilWarm();
  // The server starts no thread for a request, so these are all of its threads and no client's.
  LARDER_ASSIGN_OR_RETURN(Threads own, ListThreads());
  std::erase_if(own, [&](const std::string& id) { return std::ranges::count(before, id) > 0; });
  std::vector<Cost> costs;
  for (const Transport transport : {Transport::kHttp, Transport::kGrpc}) {
    for (const int64_t rows : {kLargeRows, int64_t{1}}) {
      LARDER_ASSIGN_OR_RETURN(const Requests requests, MakeRequests(spec, transport, rows));
      LARDER_ASSIGN_OR_RETURN(costs.emplace_back(),
                              MeasureCalls(*server, own, transport, requests, options.seconds / 3));
    }
  }
  return costs;
}

}  // namespace

absl::StatusOr<TextTable> ServeCostSuite(const BenchOptions& options) {
  LARDER_ASSIGN_OR_RETURN(const WorkFolder folder, WorkFolder::Create(options.work_dir));
  const DlrmSpec spec = {.rows = options.rows};
  const std::string path = folder.PathOf("model.onnx");
  LARDER_RETURN_IF_ERROR(WriteDlrm(spec, path));
  LARDER_ASSIGN_OR_RETURN(const Cost direct, MeasureRuns(path, spec, options));
  LARDER_ASSIGN_OR_RETURN(const auto alone, MeasureServer(path, spec, {.max_rows = 1}, options));
  LARDER_ASSIGN_OR_RETURN(const auto merged, MeasureServer(path, spec, {}, options));

  TextTable table = {{"Caller", "Rows", "Merging", "Answered/s", "CPU µs", "Against Model::Run",
                      "Gain in rate", "Gain in CPU"}};
  const auto add = [&](const std::string& caller, int64_t rows, const char* merging,
                       const Cost& cost, const Cost* unmerged) {
    table.push_back({caller, absl::StrCat(rows), merging, absl::StrFormat("%.0f", cost.rate),
                     absl::StrFormat("%.1f", cost.cpu * 1e6),
                     rows == kLargeRows ? FormatPercent(direct.cpu / cost.cpu) : "",
                     unmerged != nullptr ? FormatRatio(cost.rate / unmerged->rate) : "",
                     unmerged != nullptr ? FormatRatio(unmerged->cpu / cost.cpu) : ""});
  };
  add("Model::Run", kLargeRows, "", direct, nullptr);
  for (size_t i = 0; i < merged.size(); ++i) {
    const std::string caller = NameOf(i < 2 ? Transport::kHttp : Transport::kGrpc);
    const int64_t rows = i % 2 == 0 ? kLargeRows : 1;
    add(caller, rows, "off", alone[i], nullptr);
    add(caller, rows, "on", merged[i], &alone[i]);
  }
  return table;
}

}  // namespace larder
