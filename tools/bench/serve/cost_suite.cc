#include <algorithm>
#include <cstdint>
#include <ctime>
#include <deque>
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
// The cases take turns, so that a change in the machine's speed affects them alike.
constexpr int kTurns = 9;

using Threads = std::vector<std::string>;

absl::StatusOr<Threads> ListThreads() { return ListFolder("/proc/self/task"); }

// A thread's schedstat starts with its nanoseconds on a core.
double CpuSecondsOf(const Threads& threads) {
  double total = 0;
  for (const std::string& id : threads)
    total += std::stod(ReadFile(absl::StrCat("/proc/self/task/", id, "/schedstat")).value_or("0"));
  return total / 1e9;
}

// A server with its threads.
struct Served {
  std::unique_ptr<ServiceHost> host;
  std::unique_ptr<serve::Server> server;
  Threads threads;
};

// One line of the table. Each turn gives the requests a second, and the CPU seconds for each.
struct Case {
  std::string caller;
  int64_t rows = 0;
  std::string merging;
  std::vector<Caller> callers;
  // Whose CPU time counts. Empty for the whole process.
  Threads threads;
  std::vector<double> rates;
  std::vector<double> cpu_times;

  double rate() const { return Percentile(rates, 50); }
  double cpu_time() const { return Percentile(cpu_times, 50); }
};

absl::StatusOr<Served> Serve(const std::string& path, const ServiceOptions& options) {
  LARDER_ASSIGN_OR_RETURN(const Threads before, ListThreads());
  Served served;
  LARDER_ASSIGN_OR_RETURN(served.host, ServiceHost::Create(options));
  LARDER_ASSIGN_OR_RETURN(serve::ModelFiles files, serve::ModelFiles::Single("dlrm", path));
  LARDER_ASSIGN_OR_RETURN(served.server, serve::Server::Start(std::move(files), *served.host, {}));
  served.server->repository().InService().front()->service->WaitUntilWarm();
  // The server starts no thread for a request, so these are all of its threads and no client's.
  LARDER_ASSIGN_OR_RETURN(served.threads, ListThreads());
  std::erase_if(served.threads,
                [&](const std::string& id) { return std::ranges::count(before, id) > 0; });
  return served;
}

absl::Status TakeTurn(double seconds, Case& one) {
  const auto cpu_seconds = [&] {
    return one.threads.empty() ? static_cast<double>(std::clock()) / CLOCKS_PER_SEC
                               : CpuSecondsOf(one.threads);
  };
  LetThreadsSettle();
  const double start = cpu_seconds();
  LARDER_ASSIGN_OR_RETURN(const LoadResult result, RunClosedLoop(one.callers, seconds));
  const auto count = static_cast<double>(result.answered.size());
  one.rates.push_back(count / result.seconds);
  one.cpu_times.push_back((cpu_seconds() - start) / count);
  return absl::OkStatus();
}

// The first case is Model::Run's, and each case with merging follows the same case without.
TextTable TableOf(const std::vector<Case>& cases) {
  TextTable table = {{"Caller", "Rows", "Merging", "Answered/s", "CPU us", "Against Model::Run",
                      "Gain in rate", "Gain in CPU"}};
  for (size_t i = 0; i < cases.size(); ++i) {
    const Case& one = cases[i];
    const bool merges = one.merging == "on";
    table.push_back(
        {one.caller, absl::StrCat(one.rows), one.merging, absl::StrFormat("%.0f", one.rate()),
         absl::StrFormat("%.1f", one.cpu_time() * 1e6),
         one.rows == kLargeRows ? FormatPercent(cases[0].cpu_time() / one.cpu_time()) : "",
         merges ? FormatRatio(one.rate() / cases[i - 1].rate()) : "",
         merges ? FormatRatio(cases[i - 1].cpu_time() / one.cpu_time()) : ""});
  }
  return table;
}

}  // namespace

absl::StatusOr<TextTable> ServeCostSuite(const BenchOptions& options) {
  LARDER_ASSIGN_OR_RETURN(const WorkFolder folder, WorkFolder::Create(options.work_dir));
  const DlrmSpec spec = {.rows = options.rows};
  const std::string path = folder.PathOf("model.onnx");
  LARDER_RETURN_IF_ERROR(WriteDlrm(spec, path));
  const RuntimeOptions runtime = {.threads = options.threads};
  LARDER_ASSIGN_OR_RETURN(const Served alone, Serve(path, {runtime, {}, {.max_rows = 1}}));
  LARDER_ASSIGN_OR_RETURN(const Served merged, Serve(path, {runtime}));
  LARDER_ASSIGN_OR_RETURN(const auto model, LoadModelOrPipeline(path, runtime));
  model->WaitUntilWarm();
  DlrmRequests traffic(spec, /*seed=*/1);
  std::vector<std::vector<Tensor>> batches(1024);
  for (std::vector<Tensor>& batch : batches) batch = traffic.NextBatch(kLargeRows);
  const Caller run = [&](int64_t number) {
    return model->Run(batches[number % batches.size()]).status();
  };

  std::deque<Requests> requests;
  std::vector<Case> cases = {{"Model::Run", kLargeRows, "", {run}}};
  for (const Transport transport : {Transport::kHttp, Transport::kGrpc}) {
    for (const int64_t rows : {kLargeRows, int64_t{1}}) {
      LARDER_ASSIGN_OR_RETURN(requests.emplace_back(), MakeRequests(spec, transport, rows));
      for (const Served* served : {&alone, &merged}) {
        cases.push_back({NameOf(transport), rows, served == &merged ? "on" : "off",
                         std::vector<Caller>(kCallers), served->threads});
        for (Caller& caller : cases.back().callers) {
          LARDER_ASSIGN_OR_RETURN(caller, Connect(*served->server, transport, requests.back()));
        }
      }
    }
  }
  for (int turn = 0; turn < kTurns; ++turn) {
    for (Case& one : cases) LARDER_RETURN_IF_ERROR(TakeTurn(options.seconds / kTurns, one));
  }
  return TableOf(cases);
}

}  // namespace larder
