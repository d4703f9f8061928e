// The models and request files that larder-bench's suites score: DLRMs that it generates, and
// exported models that the user supplies. export.py writes a set of the latter.

#ifndef LARDER_TOOLS_BENCH_WORKLOADS_WORKLOADS_H_
#define LARDER_TOOLS_BENCH_WORKLOADS_WORKLOADS_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/work_folder.h"
#include "flow/synthetic/dlrm.h"
#include "tools/bench/options.h"

namespace larder {

// A model, and a stream of requests for it in which no batch repeats.
struct Workload {
  std::string name;
  std::string model;     // The ONNX file.
  std::string requests;  // A folder of .npy files.
  int64_t batch_size = 0;
  // The batch sizes that an exported model asks to be timed at, if any. `batch_size` is the
  // largest.
  std::vector<int64_t> own_batch_sizes;
  // A folder that may hold NAME.npy for inputs that all rows of a request share, with an entry for
  // each request. `requests` can hold only one value for such an input.
  std::string per_request;
};

struct NamedDlrm {
  std::string name;
  DlrmSpec spec;
};

// Generates models and requests on demand. They go into `options.keep_dir`, where later suites and
// runs find them, or else into a scratch folder that lasts as long as this object. Not thread-safe.
class Workloads {
 public:
  // `options` must outlive the result.
  static absl::StatusOr<Workloads> Create(const BenchOptions& options);

  const WorkFolder& scratch() const { return scratch_; }

  // Returns the model's path. Models are told apart by their kind and the sizes of their tables.
  absl::StatusOr<std::string> DlrmFile(const DlrmSpec& spec) const;

  // The requests include label.npy, which labels a row by the sign of its first dense feature.
  absl::StatusOr<Workload> Dlrm(std::string name, const DlrmSpec& spec, int64_t batches) const;
  // The same, with enough requests for a 10% cache to warm up during the first half of them.
  absl::StatusOr<Workload> Dlrm(std::string name, const DlrmSpec& spec) const;

  // Visits the chosen DLRMs and exported models. An error is prefixed with the workload's name.
  absl::Status ForEach(absl::FunctionRef<absl::Status(const Workload&)> visit) const;

 private:
  Workloads(const BenchOptions& options, WorkFolder scratch)
      : options_(options), scratch_(std::move(scratch)) {}

  std::string PathOf(const std::string& name) const;

  const BenchOptions& options_;
  WorkFolder scratch_;
};

// Those of dlrm, dlrm_bags and narrow that the options choose.
std::vector<NamedDlrm> ChosenDlrms(const BenchOptions& options);

// The chosen models in `options.models`, in the order of their folders and names. NotFound if a
// folder holds no model at all.
absl::StatusOr<std::vector<Workload>> ExportedWorkloads(const BenchOptions& options);

// The file that holds a model's tables: "`model`.data" if there is one, and otherwise `model`.
std::string FileOfTables(const std::string& model);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_WORKLOADS_WORKLOADS_H_
