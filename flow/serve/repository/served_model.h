// One loaded version of a model, as requests, probes and metrics see it.

#ifndef LARDER_FLOW_SERVE_REPOSITORY_SERVED_MODEL_H_
#define LARDER_FLOW_SERVE_REPOSITORY_SERVED_MODEL_H_

#include <atomic>
#include <chrono>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "flow/model/service/service.h"
#include "flow/sched/stats.h"
#include "flow/serve/protocol/messages.h"
#include "flow/serve/repository/file_stamps.h"
#include "flow/serve/triton/config.h"
#include "flow/serve/triton/reports.h"
#include "flow/serve/triton/tensor_mapping.h"

namespace larder::serve {

// Names a model in metrics, and for Repository::Find. `version` is empty unless the model's policy
// lets several versions serve at once, so the label of any other model outlasts its roll-outs.
struct ModelLabel {
  friend auto operator<=>(const ModelLabel&, const ModelLabel&) = default;

  std::string name;
  std::string version;
};

// Owned by the repository. Thread-safe through a ModelHandle.
class ServedModel {
 public:
  // "version 2", or "version 2 generation 7", with the generations that the model reads now.
  std::string DescribeVersion() const;

  ModelLabel Label() const;

  // Why the model cannot answer requests, or empty if it can. It asks no store.
  std::string WhyNotReady() const;

  // Counts a request that has ended. `rows` is as in ModelStatistics.
  void CountRequest(bool succeeded, int64_t rows, std::chrono::nanoseconds time) const;
  // Leaves the runs so far, which were warm-up runs, out of the statistics.
  void BeginStatistics();
  // The work that `ensembles` have had this version do is included. Other models among them are
  // passed over.
  ModelStatistics Statistics(
      absl::Span<const std::shared_ptr<const ServedModel>> ensembles = {}) const;

  // The tensors in `metadata` are those that clients see, in the order of `tensors`.
  ModelMetadata metadata;
  TensorMapping tensors;
  std::unique_ptr<Service> service;
  // The ONNX or pipeline file. An ensemble has none.
  std::string path;
  TritonConfig config;
  // For an ensemble, the version that each step runs.
  std::vector<StepModel> members;
  bool reads_store = false;
  FileStamps files;
  std::chrono::steady_clock::time_point loaded_at = std::chrono::steady_clock::now();
  // False while the last poll found the generation in service dropped, and could move to no other.
  mutable std::atomic<bool> has_rows = true;
  // How many hot ids the version's warm start began with.
  mutable std::atomic<int64_t> warm_start_ids = 0;

 private:
  // Adds what one stage has done since the warm-up, and returns how many requests that was.
  int64_t AddWork(const sched::PipelineStats& now, size_t stage, ModelStatistics& statistics) const;

  sched::PipelineStats after_warm_up_;
  mutable std::mutex statistics_mutex_;
  mutable ModelStatistics statistics_;
};

// Keeps a version loaded. Replacing or unloading the version blocks until all its handles are gone,
// so hold a handle only for the length of one request.
using ModelHandle = std::shared_ptr<const ServedModel>;

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_REPOSITORY_SERVED_MODEL_H_
