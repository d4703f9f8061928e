#include "tools/bench/serve/serve_suite.h"

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "base/work_folder.h"
#include "flow/model/service/service.h"
#include "flow/serve/server.h"
#include "flow/synthetic/dlrm.h"
#include "tools/bench/harness/measure.h"
#include "tools/bench/serve/callers.h"
#include "tools/bench/serve/load.h"

namespace larder {
namespace {

constexpr int kMaxInFlight = 64;
// Enough to keep the model busy, and too few to be refused.
constexpr int kClosedLoopCallers = 32;
// Enough to overflow the queue.
constexpr int kOpenLoopCallers = 3 * kMaxInFlight;

std::string Latency(const std::vector<double>& samples, int percent) {
  return samples.empty() ? "-" : FormatMilliseconds(Percentile(samples, percent));
}

absl::Status Measure(const serve::Server& server, const DlrmSpec& spec, Transport transport,
                     int64_t rows, double seconds, TextTable& table) {
  LARDER_ASSIGN_OR_RETURN(const Requests requests, MakeRequests(spec, transport, rows));
  std::vector<Caller> callers(kOpenLoopCallers);
  for (Caller& caller : callers) {
    LARDER_ASSIGN_OR_RETURN(caller, Connect(server, transport, requests));
    LARDER_RETURN_IF_ERROR(caller(0));
  }
  const auto report = [&](std::string_view load, const LoadResult& result) {
    const auto sent = static_cast<double>(result.answered.size() + result.refused.size());
    table.push_back({NameOf(transport), absl::StrCat(rows), std::string(load),
                     absl::StrFormat("%.0f", sent / result.seconds),
                     absl::StrFormat("%.0f", result.answered.size() / result.seconds),
                     Latency(result.answered, 50), Latency(result.answered, 99),
                     FormatPercent(result.refused.size() / sent), Latency(result.refused, 99)});
  };
  const auto few = absl::MakeConstSpan(callers).first(kClosedLoopCallers);
  LARDER_RETURN_IF_ERROR(RunClosedLoop(few, seconds / 2).status());  // Warms up.
  LARDER_ASSIGN_OR_RETURN(const LoadResult full, RunClosedLoop(few, seconds));
  report("capacity", full);
  const double capacity = full.answered.size() / full.seconds;
  LARDER_ASSIGN_OR_RETURN(const LoadResult normal, RunOpenLoop(callers, seconds, capacity / 2));
  report("half", normal);
  // A single row costs little more to answer than to refuse, so callers that share the server's
  // cores cannot send twice as many as it takes.
  if (rows == 1) return absl::OkStatus();
  LARDER_ASSIGN_OR_RETURN(const LoadResult excess, RunOpenLoop(callers, seconds, capacity * 2));
  report("twice", excess);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TextTable> ServeSuite(const BenchOptions& options) {
  LARDER_ASSIGN_OR_RETURN(const WorkFolder folder, WorkFolder::Create(options.work_dir));
  const DlrmSpec spec = {.rows = options.rows};
  const std::string path = folder.PathOf("model.onnx");
  LARDER_RETURN_IF_ERROR(WriteDlrm(spec, path));
  LARDER_ASSIGN_OR_RETURN(const std::unique_ptr<ServiceHost> host,
                          ServiceHost::Create({.runtime = {.threads = options.threads},
                                               .max_in_flight = kMaxInFlight}));
  LARDER_ASSIGN_OR_RETURN(serve::ModelFiles files, serve::ModelFiles::Single("dlrm", path));
  LARDER_ASSIGN_OR_RETURN(const std::unique_ptr<serve::Server> server,
                          serve::Server::Start(std::move(files), *host, {}));

  TextTable table = {{"Transport", "Rows", "Load", "Sent/s", "Answered/s", "p50 ms", "p99 ms",
                      "Refused", "Refusal p99 ms"}};
  for (const Transport transport : {Transport::kHttp, Transport::kGrpc}) {
    for (const int64_t rows : {1, 64}) {
      LARDER_RETURN_IF_ERROR(Measure(*server, spec, transport, rows, options.seconds / 3, table));
    }
  }
  return table;
}

}  // namespace larder
