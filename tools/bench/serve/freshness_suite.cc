#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <future>
#include <memory>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/work_folder.h"
#include "flow/model/import_tables.h"
#include "flow/model/service/service.h"
#include "flow/serve/client/http_client.h"
#include "flow/serve/protocol/http_codec.h"
#include "flow/serve/server.h"
#include "flow/synthetic/dlrm.h"
#include "flow/synthetic/dlrm_requests.h"
#include "ps/store/rocksdb/backend.h"
#include "ps/store/update.h"
#include "tools/bench/harness/measure.h"
#include "tools/bench/serve/serve_suite.h"

namespace larder {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr std::chrono::minutes kPatience{1};

// Zeroes every thousandth row of each table.
absl::StatusOr<ps::Generation> PublishUpdate(const ps::Store& store, const ps::Generation& parent) {
  ps::UpdateSpec update;
  for (const ps::TableSchema& table : parent.spec.tables) {
    const auto upserts = [&table, &parent](ps::RowStore::Visit visit) {
      std::vector<std::byte> zeros(table.record_size());
      std::vector<ps::RowRef> rows;
      for (int64_t id = parent.number % table.rows; id < table.rows; id += 1000)
        rows.push_back({id, zeros.data()});
      return visit(rows);
    };
    update.tables.push_back({.table = table.name, .upserts = upserts});
  }
  return ps::Update(store, update);
}

// Repeats the request until a response names `generation`, and returns the time of that response.
absl::StatusOr<Clock::time_point> AskUntil(int port, const std::string& request,
                                           int64_t generation) {
  LARDER_ASSIGN_OR_RETURN(serve::HttpClient client, serve::HttpClient::Connect(port));
  const std::string wanted = absl::StrCat(R"("generation":)", generation, "}");
  for (const Clock::time_point give_up = Clock::now() + kPatience; Clock::now() < give_up;) {
    LARDER_ASSIGN_OR_RETURN(const serve::HttpAnswer answer, client.Ask(request));
    if (answer.status != 200) return absl::InternalError(answer.body);
    if (absl::StrContains(answer.body, wanted)) return Clock::now();
  }
  return absl::DeadlineExceededError(absl::StrCat("no response named generation ", generation));
}

absl::StatusOr<std::vector<double>> TimeUpdates(const serve::Server& server,
                                                const std::string& request, const ps::Store& store,
                                                ps::Generation& newest, Seconds interval,
                                                double seconds) {
  std::mt19937 random(newest.number);
  std::vector<double> delays;
  const Stopwatch watch;
  do {
    auto seen =
        std::async(std::launch::async, AskUntil, server.http_port(), request, newest.number + 1);
    std::this_thread::sleep_for(interval * std::uniform_real_distribution()(random));
    LARDER_ASSIGN_OR_RETURN(newest, PublishUpdate(store, newest));
    const Clock::time_point published = Clock::now();
    LARDER_ASSIGN_OR_RETURN(const Clock::time_point visible, seen.get());
    // An update is visible a moment before its writer has tidied up.
    delays.push_back(std::max(0.0, Seconds(visible - published).count()));
  } while (watch.seconds() < seconds);
  return delays;
}

absl::StatusOr<std::string> MakeRequest(const DlrmSpec& spec) {
  const std::vector<TensorSpec> specs = spec.Inputs();
  std::vector<serve::NamedTensor> inputs;
  for (Tensor& tensor : DlrmRequests(spec, /*seed=*/1).NextBatch(/*rows=*/16))
    inputs.push_back({specs[inputs.size()].name, std::move(tensor)});
  LARDER_ASSIGN_OR_RETURN(const serve::HttpBody body, serve::EncodeHttpInfer(inputs, {}));
  return serve::FormatHttpRequest("POST", "/v2/models/dlrm/infer", body.bytes);
}

}  // namespace

absl::StatusOr<TextTable> FreshnessSuite(const BenchOptions& options) {
  LARDER_ASSIGN_OR_RETURN(const WorkFolder folder, WorkFolder::Create(options.work_dir));
  const DlrmSpec spec = {.tables = 4, .rows = options.rows};
  const std::string path = folder.PathOf("model.onnx");
  LARDER_RETURN_IF_ERROR(WriteDlrm(spec, path));
  LARDER_ASSIGN_OR_RETURN(const std::string request, MakeRequest(spec));
  // The writer and the server each open the store, as two processes would.
  const std::string uri = "rocksdb:" + folder.PathOf("rows");
  LARDER_ASSIGN_OR_RETURN(const ps::Store writer,
                          ps::Store::Open(uri, {ps::RocksDbBackend()}, {.create = true}));
  LARDER_ASSIGN_OR_RETURN(ps::Generation newest, ImportTables(path, writer));
  LARDER_ASSIGN_OR_RETURN(ps::Store reader, ps::Store::Open(uri, {ps::RocksDbBackend()}));
  LARDER_ASSIGN_OR_RETURN(
      const std::unique_ptr<ServiceHost> host,
      ServiceHost::Create(
          {.runtime = {.threads = options.threads,
                       .device_cache = CacheSize::Percent(10),
                       .store = std::make_shared<const ps::Store>(std::move(reader))},
           .load = {.follow_updates = true}}));
  LARDER_ASSIGN_OR_RETURN(const serve::ModelFiles files, serve::ModelFiles::Single("dlrm", path));

  TextTable table = {{"Polling interval ms", "Updates", "Median delay ms", "Longest delay ms",
                      "Longest / interval"}};
  for (const auto interval : {std::chrono::milliseconds(100), std::chrono::milliseconds(1000)}) {
    LARDER_ASSIGN_OR_RETURN(
        const std::unique_ptr<serve::Server> server,
        serve::Server::Start(files, *host,
                             {.grpc_port = serve::kNoPort, .poll_interval = interval}));
    LARDER_ASSIGN_OR_RETURN(
        const std::vector<double> delays,
        TimeUpdates(*server, request, writer, newest, interval, options.seconds));
    const double longest = Percentile(delays, 100);
    table.push_back({absl::StrCat(interval.count()), absl::StrCat(delays.size()),
                     FormatMilliseconds(Percentile(delays, 50)), FormatMilliseconds(longest),
                     FormatRatio(longest / Seconds(interval).count())});
  }
  return table;
}

}  // namespace larder
