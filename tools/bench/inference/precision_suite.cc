#include "tools/bench/inference/precision_suite.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "base/work_folder.h"
#include "flow/model/quantize/quantize_job.h"
#include "flow/model/runtime.h"
#include "tools/bench/cached/placement.h"
#include "tools/bench/harness/measure.h"
#include "tools/bench/harness/time_in_turns.h"
#include "tools/bench/inference/peers/peer_process.h"
#include "tools/bench/inference/timed_models.h"
#include "tools/cli/progress.h"

namespace larder {
namespace {

using SharedModel = std::shared_ptr<const Model>;

constexpr std::array kSmallRows = {"float16", "int8", "int4"};
constexpr std::array kLowPrecisions = {Precision::kBfloat16, Precision::kInt8};

// Null if the processor lacks the options' precision.
absl::StatusOr<SharedModel> LoadWarm(const std::string& path, RuntimeOptions options) {
  const auto has_warned = std::make_shared<bool>(false);
  options.warn = [has_warned](std::string_view /*text*/) { *has_warned = true; };
  LARDER_ASSIGN_OR_RETURN(const auto runtime, Runtime::Create(std::move(options)));
  if (*has_warned) return nullptr;
  LARDER_ASSIGN_OR_RETURN(SharedModel model, runtime->Load(path));
  model->WaitUntilWarm();
  return model;
}

Contestant ContestantOf(const SharedModel& model) {
  if (model == nullptr)
    return [](const std::vector<Tensors>&, double) { return absl::UnavailableError("left out"); };
  return InThisProcess([model](absl::Span<const Tensor> inputs) { return model->Run(inputs); });
}

class PrecisionRun {
 public:
  PrecisionRun(const BenchOptions& options, const TimedModel& timed)
      : options_(options), timed_(timed) {}

  absl::Status AddRows(TextTable& table) {
    LARDER_ASSIGN_OR_RETURN(const WorkFolder folder, WorkFolder::Create(options_.work_dir));
    LARDER_RETURN_IF_ERROR(LoadContestants(folder));
    LARDER_ASSIGN_OR_RETURN(const RequestSource requests,
                            timed_.open_requests(exact_->signature()));
    const std::vector<int64_t> sizes = timed_.BatchSizes(exact_->signature(), options_);
    for (const int64_t rows : sizes) {
      progress_.Show(absl::StrCat("Timing ", timed_.workload.name, " at batch ", rows));
      LARDER_ASSIGN_OR_RETURN(
          const std::vector<Outcome> outcomes,
          HoldContest(contestants_, [&] { return requests(rows); }, options_.seconds));
      const double exact = Percentile(outcomes.front().seconds, 50);
      std::vector<std::string> row = {timed_.workload.name, absl::StrCat(rows),
                                      FormatMilliseconds(exact)};
      for (const Outcome& outcome : absl::MakeConstSpan(outcomes).subspan(1))
        row.push_back(outcome.failure.ok() ? FormatRatio(exact / Percentile(outcome.seconds, 50))
                                           : "");
      row.resize(table.front().size());
      if (rows == std::ranges::max(sizes) && !int8_path_.empty()) {
        LARDER_ASSIGN_OR_RETURN(row.back(), CompareMisses(rows));
      }
      table.push_back(std::move(row));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status LoadContestants(const WorkFolder& folder) {
    const std::string& path = timed_.workload.model;
    progress_.Show("Quantising " + timed_.workload.name);
    LARDER_ASSIGN_OR_RETURN(exact_, LoadWarm(path, {.threads = options_.threads}));
    contestants_ = {ContestantOf(exact_)};
    for (const std::string rows : kSmallRows) {
      const auto report =
          RunQuantizeJob({.model = path, .output = folder.PathOf(rows), .rows = rows});
      SharedModel model;
      if (!absl::IsFailedPrecondition(report.status())) {
        LARDER_RETURN_IF_ERROR(report.status());
        LARDER_ASSIGN_OR_RETURN(model, LoadWarm(report->model, {.threads = options_.threads}));
        if (rows == "int8") int8_path_ = report->model;
      }
      contestants_.push_back(ContestantOf(model));
    }
    for (const Precision precision : kLowPrecisions) {
      LARDER_ASSIGN_OR_RETURN(const SharedModel model, LoadWarm(path, {.threads = options_.threads,
                                                                       .precision = precision}));
      contestants_.push_back(ContestantOf(model));
    }
    if (options_.python.empty()) return absl::OkStatus();
    const auto peer = std::make_shared<PeerProcess>(
        PeerCommand{options_.python, absl::StrCat(kOpenVinoEngine, "\nSETTINGS.clear()\n"), path,
                    options_.threads});
    peer->AwaitLoad().IgnoreError();  // A peer that cannot load fails at its first turn.
    contestants_.emplace_back([peer](const std::vector<Tensors>& batches, double limit) {
      return peer->Score(batches, limit);
    });
    return absl::OkStatus();
  }

  // Counts the rows that the second half of the batches fetches.
  absl::StatusOr<int64_t> CountMisses(const std::string& path, int64_t cache_bytes,
                                      int64_t rows) const {
    LARDER_ASSIGN_OR_RETURN(const SharedModel model,
                            LoadWarm(path, {.threads = options_.threads,
                                            .device_cache = CacheSize::Bytes(cache_bytes)}));
    LARDER_ASSIGN_OR_RETURN(const RequestSource requests, timed_.open_requests(model->signature()));
    int64_t while_warming = 0;
    for (int64_t batch = 0; batch < options_.batches; ++batch) {
      if (batch == options_.batches / 2) while_warming = TotalOf(*model, &TableReport::store_reads);
      LARDER_ASSIGN_OR_RETURN(const Tensors inputs, requests(rows));
      LARDER_RETURN_IF_ERROR(model->Run(inputs).status());
    }
    return TotalOf(*model, &TableReport::store_reads) - while_warming;
  }

  // Only the generated models have enough distinct requests to warm a cache.
  absl::StatusOr<std::string> CompareMisses(int64_t rows) {
    if (!timed_.workload.requests.empty()) return "";
    progress_.Show("Counting the misses of " + timed_.workload.name);
    int64_t bytes = 0;
    for (const TableReport& table : exact_->Tables())
      bytes += table.rows * static_cast<int64_t>(table.type.RowSize(table.width)) / 10;
    LARDER_ASSIGN_OR_RETURN(const int64_t before, CountMisses(timed_.workload.model, bytes, rows));
    LARDER_ASSIGN_OR_RETURN(const int64_t after, CountMisses(int8_path_, bytes, rows));
    if (before == 0) return "";
    return absl::StrFormat("%+.0f%%",
                           100 * static_cast<double>(after - before) / static_cast<double>(before));
  }

  const BenchOptions& options_;
  const TimedModel& timed_;
  ProgressLine progress_;
  SharedModel exact_;
  std::string int8_path_;
  std::vector<Contestant> contestants_;  // In the order of the table's columns.
};

}  // namespace

absl::StatusOr<TextTable> PrecisionSuite(const BenchOptions& options) {
  TextTable table = {{"Model", "Batch", "float32 ms"}};
  std::vector<std::string>& header = table.front();
  for (const char* rows : kSmallRows) header.push_back(absl::StrCat(rows, " rows"));
  for (const Precision precision : kLowPrecisions)
    header.push_back(absl::StrCat(NameOf(precision), " layers"));
  header.insert(header.end(), {"OpenVINO's default", "Misses with int8 rows"});
  LARDER_RETURN_IF_ERROR(ForEachTimedModel(options, [&](const TimedModel& timed) {
    return PrecisionRun(options, timed).AddRows(table);
  }));
  return table;
}

}  // namespace larder
