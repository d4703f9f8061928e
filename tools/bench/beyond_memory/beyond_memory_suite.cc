#include "tools/bench/beyond_memory/beyond_memory_suite.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/file.h"
#include "base/numbers/sizes.h"
#include "base/status.h"
#include "base/work_folder.h"
#include "flow/graph/onnx/read_model.h"
#include "flow/model/hot_ids/hot_ids.h"
#include "flow/reference/onnx_runtime.h"
#include "flow/reference/tolerance.h"
#include "flow/synthetic/dlrm.h"
#include "tools/bench/beyond_memory/cold_files.h"
#include "tools/bench/beyond_memory/server_process.h"
#include "tools/bench/beyond_memory/timed_run.h"
#include "tools/cli/interrupts.h"
#include "tools/cli/process.h"

namespace larder {
namespace {

// Both contestants get the same requests from cold. After a restart they get new requests, since
// the old ones would all hit.
constexpr uint64_t kColdSeed = 1;
constexpr uint64_t kRestartSeed = 2;
constexpr uint64_t kCheckSeed = 3;
constexpr int64_t kCheckedRows = 512;
// The light load, as a share of the rate that the first server reached.
constexpr double kLightLoad = 0.1;

int64_t MachineMemory() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

// Makes this process's peak start again from its present size.
absl::Status ResetPeakResidentBytes() {
  constexpr char kPath[] = "/proc/self/clear_refs";
  const FileDescriptor fd(open(kPath, O_WRONLY | O_CLOEXEC));
  return fd.get() < 0 ? FileErrorFromErrno(kPath, "open") : WriteAll(fd, "5", kPath);
}

class OnnxRuntimeScorer final : public Scorer {
 public:
  explicit OnnxRuntimeScorer(std::unique_ptr<OnnxRuntimeSession> session)
      : session_(std::move(session)) {}

  absl::StatusOr<Tensor> Score(absl::Span<const Tensor> inputs) override {
    LARDER_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, session_->Run(inputs));
    return Tensor::Of<float>({outputs[0].element_count()}, outputs[0].values<float>());
  }

  pid_t process() const override { return getpid(); }

 private:
  const std::unique_ptr<OnnxRuntimeSession> session_;
};

// Runs the contestants, one at a time, on a model that has been written.
class Trial {
 public:
  Trial(const BeyondMemoryOptions& options, const DlrmSpec& spec, std::string model_path,
        std::vector<std::string> server_command)
      : options_(options),
        spec_(spec),
        model_path_(std::move(model_path)),
        server_command_(std::move(server_command)) {}

  absl::StatusOr<TimedRun> RunOnnxRuntime(uint64_t seed) {
    LARDER_RETURN_IF_ERROR(ResetPeakResidentBytes());
    const Stopwatch since_start;
    LARDER_ASSIGN_OR_RETURN(auto session,
                            OnnxRuntimeSession::Create(model_path_, options_.threads));
    OnnxRuntimeScorer scorer(std::move(session));
    return RunAndCheck(since_start, scorer, seed);
  }

  absl::StatusOr<TimedRun> RunServer(uint64_t seed, double interval = 0) {
    const Stopwatch since_start;
    LARDER_ASSIGN_OR_RETURN(const auto server,
                            ServerProcess::Start(server_command_, spec_.Inputs()));
    LARDER_ASSIGN_OR_RETURN(TimedRun run, RunAndCheck(since_start, *server, seed, interval));
    LARDER_RETURN_IF_ERROR(server->Stop());
    return run;
  }

 private:
  // After the timing, each contestant scores one more batch, and must agree with the first.
  absl::StatusOr<TimedRun> RunAndCheck(const Stopwatch& since_start, Scorer& scorer, uint64_t seed,
                                       double interval = 0) {
    DlrmRequests requests(spec_, seed);
    LARDER_ASSIGN_OR_RETURN(TimedRun run,
                            RunFor(options_.seconds, since_start, scorer, requests, interval));
    LARDER_ASSIGN_OR_RETURN(const Tensor scores,
                            scorer.Score(DlrmRequests(spec_, kCheckSeed).NextBatch(kCheckedRows)));
    if (!expected_) expected_ = scores;
    LARDER_RETURN_IF_ERROR(CheckWithinTolerance({scores}, {*expected_}));
    return run;
  }

  const BeyondMemoryOptions& options_;
  const DlrmSpec& spec_;
  const std::string model_path_;
  const std::vector<std::string> server_command_;
  std::optional<Tensor> expected_;
};

absl::StatusOr<std::vector<std::string>> ServerCommand(const BeyondMemoryOptions& options,
                                                       const DlrmSpec& spec,
                                                       const std::string& model_path,
                                                       const WorkFolder& folder) {
  LARDER_ASSIGN_OR_RETURN(const std::string binary, options.server.empty()
                                                        ? PathBesideThisBinary("larder-serve")
                                                        : options.server);
  std::vector<std::string> command = {binary, model_path,
                                      absl::StrCat("--threads=", options.threads),
                                      "--cache_dir=" + folder.path()};
  // Smaller tables get about the share that the default cache has of tables of the full size.
  if (spec.TableBytes() < MachineMemory()) command.emplace_back("--device_cache=40%");
  return command;
}

std::string FormatSeconds(double seconds) { return absl::StrFormat("%.1f", seconds); }

// `goal` is the hit rate whose time is reported, for a contestant that counts its hits.
std::vector<std::string> ResultRow(std::string name, const TimedRun& run,
                                   std::optional<double> goal = std::nullopt) {
  const TimedRun::Stretch first = run.FirstTenth();
  const TimedRun::Stretch last = run.LastTenth();
  std::vector<std::string> row = {std::move(name), absl::StrFormat("%.0f", first.RowsPerSecond()),
                                  absl::StrFormat("%.0f", last.RowsPerSecond()),
                                  absl::StrCat(run.marks.back().rows),
                                  FormatByteSize(run.peak_resident_bytes)};
  if (goal) {
    const std::optional<double> seconds = run.SecondsToReach(*goal);
    row.insert(row.end(), {FormatPercent(first.HitRate().value_or(0)),
                           FormatPercent(last.HitRate().value_or(0)),
                           seconds ? FormatSeconds(*seconds) : "not reached"});
  }
  return row;
}

}  // namespace

absl::StatusOr<TextTable> BeyondMemorySuite(const BeyondMemoryOptions& options) {
  const int64_t bytes = options.table_bytes > 0 ? options.table_bytes : MachineMemory() / 20 * 23;
  // ONNX Runtime maps only external data.
  DlrmSpec spec = {.rows = 1, .reuse_values = true, .max_file_bytes = 0};
  spec.rows = std::max<int64_t>(bytes / spec.TableBytes(), 1);
  LARDER_ASSIGN_OR_RETURN(const WorkFolder folder, WorkFolder::Create(options.work_dir));
  const std::string path = folder.PathOf("model.onnx");
  LARDER_ASSIGN_OR_RETURN(auto command, ServerCommand(options, spec, path, folder));
  LARDER_RETURN_IF_ERROR(CheckRoomOnDisk(folder.path(), spec.TableBytes()));
  LARDER_RETURN_IF_ERROR(WriteDlrm(spec, path));
  // Until now the tables' file had no name, so an interrupt could not leave it behind.
  HandleInterrupts("larder-bench: interrupted\n");
  const DeferInterrupts remove_files_first;
  LARDER_ASSIGN_OR_RETURN(const graph::OnnxModel model, graph::ReadModel(path));
  Trial trial(options, spec, path, std::move(command));
  // A virtual machine returns free memory to its host after some seconds, and is slow to get it
  // back. The pause keeps a contestant from gaining by the memory that the one before it has freed.
  const auto make_cold = [&] {
    LARDER_RETURN_IF_ERROR(EvictFromPageCache(model));
    std::this_thread::sleep_for(std::chrono::duration<double>(options.seconds / 3));
    return absl::OkStatus();
  };

  LARDER_RETURN_IF_ERROR(make_cold());
  LARDER_ASSIGN_OR_RETURN(const TimedRun peer_cold, trial.RunOnnxRuntime(kColdSeed));
  // The page cache is all that ONNX Runtime keeps. Without it, a restart is a cold start.
  LARDER_ASSIGN_OR_RETURN(const TimedRun peer_restarted, trial.RunOnnxRuntime(kRestartSeed));

  LARDER_RETURN_IF_ERROR(make_cold());
  LARDER_ASSIGN_OR_RETURN(const TimedRun cold, trial.RunServer(kColdSeed));
  const std::string hot_ids_path =
      folder.PathOf(absl::StrCat("hot_ids/", ServerProcess::kModelName, ".hot_ids"));
  LARDER_ASSIGN_OR_RETURN(const HotIds saved, HotIds::Load(hot_ids_path));
  LARDER_RETURN_IF_ERROR(make_cold());
  LARDER_ASSIGN_OR_RETURN(const double reading, TimeReadingRows(model, saved, options.threads));
  LARDER_RETURN_IF_ERROR(make_cold());
  LARDER_ASSIGN_OR_RETURN(const TimedRun restarted, trial.RunServer(kRestartSeed));
  LARDER_RETURN_IF_ERROR(saved.Save(hot_ids_path));
  LARDER_RETURN_IF_ERROR(make_cold());
  const double interval = kTimedBatchRows / (kLightLoad * cold.LastTenth().RowsPerSecond());
  LARDER_ASSIGN_OR_RETURN(const TimedRun lightly_loaded, trial.RunServer(kRestartSeed, interval));

  const double goal = cold.LastTenth().HitRate().value_or(0) - 0.01;
  TextTable table = {{absl::StrCat(FormatByteSize(spec.TableBytes()), " of tables, ",
                                   FormatByteSize(MachineMemory()), " of memory"),
                      "Rows/s at first", "Rows/s at the end",
                      absl::StrCat("Rows in ", options.seconds, " s"), "Peak RSS", "Hits at first",
                      "Hits at the end", absl::StrCat("Seconds to ", FormatPercent(goal), " hits")},
                     ResultRow("ONNX Runtime, cold", peer_cold),
                     ResultRow("ONNX Runtime, restarted, page cache kept", peer_restarted),
                     ResultRow("Larder, cold", cold, goal),
                     ResultRow("Larder, restarted, page cache emptied", restarted, goal),
                     ResultRow("The same at a tenth of the load", lightly_loaded, goal),
                     {absl::StrCat("Only reading its ", saved.size(), " hot rows")}};
  for (std::vector<std::string>& row : table) row.resize(table.front().size(), "-");
  table.back().back() = FormatSeconds(reading);
  return table;
}

}  // namespace larder
