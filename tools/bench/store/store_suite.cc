#include "tools/bench/store/store_suite.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/atomic_file.h"
#include "base/numbers/sizes.h"
#include "base/status.h"
#include "base/work_folder.h"
#include "flow/io/formats/npy/npy.h"
#include "flow/model/service/service.h"
#include "flow/serve/client/http_client.h"
#include "flow/serve/protocol/http_codec.h"
#include "flow/serve/server.h"
#include "flow/synthetic/dlrm.h"
#include "flow/synthetic/dlrm_requests.h"
#include "ps/store/rocksdb/backend.h"
#include "tools/bench/harness/measure.h"
#include "tools/cli/process.h"

namespace larder {
namespace {

constexpr int64_t kWidth = 32;
constexpr int64_t kRowsPerChangedRow = 1000;
constexpr int64_t kBatchRows = 2048;
constexpr std::chrono::milliseconds kPollInterval{100};

DlrmSpec ModelOf(int64_t rows) {
  return {.tables = 1, .rows = rows, .width = kWidth, .bottom = {8}, .top = {8}};
}

// Looks like a hash, but every step can be undone, so no two rows share a key.
int64_t KeyOf(int64_t row) {
  auto bits = static_cast<uint64_t>(row);
  for (int round = 0; round < 3; ++round) bits = (bits ^ bits >> 32) * 0x9E37'79B9'7F4A'7C15;
  return static_cast<int64_t>(bits);
}

// Writes files of `count` keys and random rows, with one key drawn at random from every `step` rows
// of the table. Returns larder-ctl's flags for the files.
absl::StatusOr<std::vector<std::string>> WriteRows(const std::string& stem, int64_t count,
                                                   int64_t step) {
  constexpr int64_t kRowsPerWrite = 1 << 16;
  std::mt19937_64 random(step);
  LARDER_ASSIGN_OR_RETURN(NpyWriter key_file, NpyWriter::Create(stem + "_keys.npy"));
  LARDER_ASSIGN_OR_RETURN(NpyWriter row_file, NpyWriter::Create(stem + "_rows.npy"));
  for (int64_t next = 0; next < count;) {
    const int64_t rows = std::min(kRowsPerWrite, count - next);
    LARDER_ASSIGN_OR_RETURN(const Tensor keys, Tensor::Allocate(DType::kInt64, {rows}));
    LARDER_ASSIGN_OR_RETURN(const Tensor values, Tensor::Allocate(DType::kFloat32, {rows, kWidth}));
    for (int64_t& key : keys.values<int64_t>()) key = KeyOf(next++ * step + random() % step);
    for (float& value : values.values<float>()) value = static_cast<int32_t>(random()) * 0x1p-31F;
    LARDER_RETURN_IF_ERROR(key_file.Append(keys));
    LARDER_RETURN_IF_ERROR(row_file.Append(values));
  }
  LARDER_RETURN_IF_ERROR(key_file.Commit());
  LARDER_RETURN_IF_ERROR(row_file.Commit());
  return std::vector<std::string>{"--table=items", "--keys=" + stem + "_keys.npy",
                                  "--rows=" + stem + "_rows.npy"};
}

// The peak memory of the process whose id is in `id_file`, or 0 if that process is not running.
int64_t PeakBytesOf(const std::string& id_file) {
  constexpr std::string_view kField = "VmHWM:";
  int id = 0;
  if (!absl::SimpleAtoi(ReadFile(id_file).value_or(""), &id)) return 0;
  const std::string status = ReadFile(absl::StrCat("/proc/", id, "/status")).value_or("");
  const size_t at = status.find(kField);
  return at == status.npos ? 0 : std::stoll(status.substr(at + kField.size())) << 10;
}

struct Cost {
  double seconds = 0;
  int64_t peak_bytes = 0;
};

// Runs larder-ctl, and measures its time and peak memory. The peak that wait() reports would
// include this process's memory, so a thread samples the child's peak instead.
absl::StatusOr<Cost> TimeCtl(const WorkFolder& folder, const std::string& verb,
                             const std::vector<std::string>& flags) {
  LARDER_ASSIGN_OR_RETURN(const std::string binary, PathBesideThisBinary("larder-ctl"));
  const std::string id_file = folder.PathOf(verb + ".pid");
  std::vector<std::string> command = {"sh",
                                      "-c",
                                      R"(echo $$ >"$0" && exec "$@")",
                                      id_file,
                                      binary,
                                      "store",
                                      verb,
                                      "--store=rocksdb:" + folder.PathOf("store")};
  command.insert(command.end(), flags.begin(), flags.end());
  Cost cost;
  std::jthread watcher([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(5)))
      cost.peak_bytes = std::max(cost.peak_bytes, PeakBytesOf(id_file));
  });
  const Stopwatch stopwatch;
  LARDER_ASSIGN_OR_RETURN(const ProcessResult result, RunProcess(std::move(command)));
  cost.seconds = stopwatch.seconds();
  watcher = {};
  if (result.exit_status != 0) return absl::InternalError(result.err);
  return cost;
}

// A server whose row cache holds a tenth of the table, and a client of that server.
class ServerUnderTest {
 public:
  absl::Status Start(const std::string& model, int threads, bool follow_updates) {
    LARDER_ASSIGN_OR_RETURN(
        host_, ServiceHost::Create({.runtime = {.threads = threads,
                                                .device_cache = CacheSize::Percent(10),
                                                .store_backends = {ps::RocksDbBackend()}},
                                    .load = {.follow_updates = follow_updates}}));
    LARDER_ASSIGN_OR_RETURN(serve::ModelFiles files, serve::ModelFiles::Single("dlrm", model));
    LARDER_ASSIGN_OR_RETURN(server_, serve::Server::Start(std::move(files), *host_,
                                                          {.grpc_port = serve::kNoPort,
                                                           .poll_interval = kPollInterval}));
    LARDER_ASSIGN_OR_RETURN(model_, server_->repository().Find("dlrm"));
    return absl::OkStatus();
  }

  // The share of the requests' ids whose rows were in the cache.
  absl::StatusOr<double> HitRate(absl::Span<const std::string> requests) {
    LARDER_ASSIGN_OR_RETURN(auto client, serve::HttpClient::Connect(server_->http_port()));
    const TableReport before = table();
    for (const std::string& request : requests) {
      LARDER_ASSIGN_OR_RETURN(const serve::HttpAnswer answer, client.Ask(request));
      if (answer.status != 200) return absl::InternalError(answer.body);
    }
    const TableReport after = table();
    return 1 - static_cast<double>(after.store_reads - before.store_reads) /
                   static_cast<double>(after.lookups - before.lookups);
  }

  TableReport table() const { return model_->service->Tables().front(); }
  int64_t generation() const { return model_->service->Generations().front().number; }

 private:
  std::unique_ptr<ServiceHost> host_;
  std::unique_ptr<serve::Server> server_;
  serve::ModelHandle model_;
};

absl::StatusOr<std::vector<std::string>> NextRequests(DlrmRequests& traffic, int64_t ids) {
  const std::vector<TensorSpec> specs = ModelOf(1).Inputs();
  std::vector<std::string> requests;
  for (int64_t done = 0; done < ids; done += kBatchRows) {
    const std::vector<Tensor> batch = traffic.NextBatch(kBatchRows);
    for (int64_t& id : batch[1].values<int64_t>()) id = KeyOf(id);
    const std::vector<serve::NamedTensor> inputs = {{specs[0].name, batch[0], /*binary=*/true},
                                                    {specs[1].name, batch[1], /*binary=*/true}};
    LARDER_ASSIGN_OR_RETURN(const serve::HttpBody body,
                            serve::EncodeHttpInfer(inputs, {{"binary_data_output", true}}));
    requests.push_back(serve::FormatHttpRequest(
        "POST", "/v2/models/dlrm/infer", body.bytes,
        absl::StrCat(serve::kJsonLengthHeader, ": ", *body.json_length, "\r\n")));
  }
  return requests;
}

// Two servers get the same requests, and only one of them follows the update. Any difference in
// their hit rates is then caused by the update, and not by chance or by a cache that is still
// warming up.
class ServerPair {
 public:
  explicit ServerPair(int64_t rows) : traffic_(ModelOf(rows), /*seed=*/1) {}

  // Starts both servers, and sends requests until their caches are full.
  absl::Status Start(const WorkFolder& folder, int threads) {
    const std::string model = folder.PathOf("model.onnx");
    LARDER_RETURN_IF_ERROR(WriteDlrm(ModelOf(2), model));
    LARDER_RETURN_IF_ERROR(WriteFileAtomically(folder.PathOf("larder.txtpb"), R"(
        store: "rocksdb:store"
        table { name: "tables.0.weight" alias: "items" ids: KEYED })"));
    LARDER_RETURN_IF_ERROR(updated_.Start(model, threads, /*follow_updates=*/true));
    LARDER_RETURN_IF_ERROR(control_.Start(model, threads, /*follow_updates=*/false));
    if (!updated_.table().cached) return absl::InternalError("the table is not cached");
    while (updated_.table().evictions == 0)
      LARDER_RETURN_IF_ERROR(HitRates(8 * kBatchRows).status());
    return absl::OkStatus();
  }

  absl::Status AwaitUpdate() const {
    for (const Stopwatch wait; updated_.generation() == control_.generation();) {
      if (wait.seconds() > 60) return absl::InternalError("the server did not take the update");
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return absl::OkStatus();
  }

  // Returns the hit rates of the server without the update and of the server with it.
  absl::StatusOr<std::pair<double, double>> HitRates(int64_t ids) {
    LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> requests, NextRequests(traffic_, ids));
    std::pair<double, double> rates;
    LARDER_ASSIGN_OR_RETURN(rates.first, control_.HitRate(requests));
    LARDER_ASSIGN_OR_RETURN(rates.second, updated_.HitRate(requests));
    return rates;
  }

 private:
  DlrmRequests traffic_;
  ServerUnderTest updated_;
  ServerUnderTest control_;
};

}  // namespace

absl::StatusOr<TextTable> StoreSuite(const BenchOptions& options) {
  const int64_t rows = options.rows * 100;
  const int64_t changed = std::max<int64_t>(rows / kRowsPerChangedRow, 1);
  LARDER_ASSIGN_OR_RETURN(const WorkFolder folder, WorkFolder::Create(options.work_dir));
  LARDER_ASSIGN_OR_RETURN(const auto all, WriteRows(folder.PathOf("all"), rows, 1));
  LARDER_ASSIGN_OR_RETURN(const auto some,
                          WriteRows(folder.PathOf("some"), changed, rows / changed));
  LARDER_ASSIGN_OR_RETURN(const Cost importing, TimeCtl(folder, "import", all));

  ServerPair servers(rows);
  LARDER_RETURN_IF_ERROR(servers.Start(folder, options.threads));
  LetThreadsSettle();
  LARDER_ASSIGN_OR_RETURN(const Cost updating, TimeCtl(folder, "update", some));
  const Stopwatch published;
  LARDER_RETURN_IF_ERROR(servers.AwaitUpdate());
  const double delay = published.seconds();
  LARDER_ASSIGN_OR_RETURN(const auto rates, servers.HitRates(changed));

  const auto seconds = [](const Cost& cost) { return absl::StrFormat("%.2f s", cost.seconds); };
  return TextTable{
      {"Measure", "Result", "Target"},
      {absl::StrCat("Import of ", rows, " keyed rows of width ", kWidth), seconds(importing), ""},
      {"Its peak memory", FormatByteSize(importing.peak_bytes), "under 1 GiB"},
      {absl::StrCat("Update of ", changed, " rows"), seconds(updating), ""},
      {"As a share of the import's time",
       absl::StrFormat("%.2f%%", 100 * updating.seconds / importing.seconds), "under 2%"},
      {"Until the server has it", FormatMilliseconds(delay) + " ms",
       absl::StrCat("under ", 2 * kPollInterval.count(), " ms")},
      {"Hit rate without and with it",
       absl::StrFormat("%.2f%%, %.2f%%", 100 * rates.first, 100 * rates.second), ""},
      {"Drop in hit rate", absl::StrFormat("%.2f points", 100 * (rates.first - rates.second)),
       "under 1 point"}};
}

}  // namespace larder
