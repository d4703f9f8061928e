// The interface of a loaded model: it scores batches of tensors, and reports on its tables,
// generations and devices.

#ifndef LARDER_FLOW_MODEL_MODEL_H_
#define LARDER_FLOW_MODEL_MODEL_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/row_format.h"
#include "device/tensor.h"
#include "flow/model/hot_ids/hot_ids.h"
#include "flow/signature.h"

namespace larder {

struct RunOptions {
  // Added to the row that an error message names, for a batch that is part of a larger input.
  int64_t first_row = 0;
  // If set, gets the numbers of the generations that the batch read, in the order of Generations().
  std::vector<int64_t>* generations = nullptr;
  // If set, it is asked between kernels, on the calling thread. Once it returns true, the run fails
  // with Cancelled. It must not wait for a Refresh of the model. A pipeline does not ask it.
  std::function<bool()> should_stop;
};

// The generation that a model reads from one namespace of one store. Most models read at most one
// generation.
struct GenerationReport {
  std::string store;  // A URI.
  std::string store_namespace;
  int64_t number = 0;
  int64_t created_unix_seconds = 0;
  // Whether the options, the config or the store's pin chose this generation, so that newer
  // generations are ignored.
  bool pinned = false;
  // The tables that come from this generation, by their names in the model.
  std::vector<std::string> tables;
};

// One embedding table, with counts since the model was loaded.
struct TableReport {
  std::string name;
  int64_t rows = 0;
  int64_t width = 0;
  RowFormat type;
  std::string device;
  bool cached = false;
  int64_t lookups = 0;  // Ids, repeats included.
  int64_t device_hits = 0;
  int64_t host_hits = 0;
  int64_t store_reads = 0;  // Rows fetched.
  int64_t evictions = 0;
  int64_t writebacks = 0;
  int64_t cache_bytes = 0;  // At present.
  int64_t store_calls = 0;  // Reads and writes, each of many rows.
  int64_t store_errors = 0;
  int64_t store_nanoseconds = 0;
  int64_t unknown_ids = 0;  // Lookups of unknown ids, whether refused or substituted.
  int64_t substitutes = 0;
  int64_t wraps = 0;  // Negative ids that counted from the end.

  // For a placeholder, the table's name in the store. Otherwise empty.
  std::string alias;
  bool keyed = false;
  // For people to read: "keyed; unknown ids give zeros".
  std::string id_description;
  // Whether unknown ids get a substitute row instead of an error.
  bool has_substitute = false;
  // Whether the graph also reads all of the table, which is then resident outside any budget.
  bool read_whole = false;
};

// A weight that stays in memory whole, whatever the caches' sizes are.
struct UnbudgetedWeight {
  std::string name;
  int64_t bytes = 0;
  // For people to read: "Gemm node 'top.0' reads all of it".
  std::string reason;
};

// The ids of one lookup as the row cache receives them: after the graph's arithmetic, and with
// negative ids wrapped.
struct TableIds {
  int table = 0;  // A position in Model::Tables().
  absl::Span<const int64_t> ids;
  // An id that only marks a position that is not looked up.
  std::optional<int64_t> padding_id;
};

// Receives lookups whose rows are fetched together. The ids are valid only during the call.
using IdVisitor = absl::FunctionRef<absl::Status(absl::Span<const TableIds>)>;

// One device of the runtime's group.
struct DeviceReport {
  std::string name;
  // Whether the device pools the rows of its own tables. If not, it only holds the rows, and the
  // CPU does all the computing.
  bool computes_on_rows = false;
  // Whether the device runs the rest of the model, as far as it has the kernels.
  bool runs_kernels = false;
};

// Made by Runtime::Load. Thread-safe. A model may outlive its runtime.
class Model {
 public:
  virtual ~Model() = default;

  virtual const Signature& signature() const = 0;

  // Scores one batch. Inputs and outputs are in the signature's order; the caller owns the outputs.
  // InvalidArgument, naming the input, for a wrong number, type or shape of inputs, for sizes that
  // the graph cannot run and for bag offsets that decrease or overrun. OutOfRange, naming table, id
  // and row, for an id that its table lacks; see BlamedRow. ResourceExhausted for a batch that
  // memory cannot hold. A failed run leaves the model usable.
  //
  // A run waits for room in the runtime's `work_memory`. If it needs over half of that and its rows
  // are independent, it runs in parts.
  //
  // Shapes that the loaded program does not take, but the graph does, get a program of their own at
  // their first call. Outputs may then have other ranks than the signature shows.
  virtual absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const Tensor> inputs,
                                                  const RunOptions& options = {}) const = 0;

  // Starts fetching the table rows that a later Run on these inputs will need. It never changes a
  // result, and leaves it to Run to report bad inputs.
  virtual void Prefetch(absl::Span<const Tensor> inputs) const = 0;

  // Passes to `visit`, in order and on the calling thread, the ids that Run would look up. It reads
  // rows and runs dense layers only up to the last lookup, so most models do neither. Fails as
  // `visit` and Run do, but may miss an unknown id of a keyed table. Unimplemented for a pipeline.
  virtual absl::Status VisitIds(absl::Span<const Tensor> inputs, IdVisitor visit,
                                const RunOptions& options = {}) const = 0;

  // Returns a version of this model that takes some optional inputs, or has fixed ranks for inputs
  // that declare none. `ranks` has the name and rank of each such input. In the result's signature,
  // the optional inputs follow the others, in the order of their names. The two models share their
  // tables, and either may outlive the other, except that a Service must outlive its result.
  // InvalidArgument for any other name, or for a rank that the graph cannot run.
  virtual absl::StatusOr<std::shared_ptr<const Model>> WithInputs(
      const std::map<std::string, int>& ranks) const = 0;

  // Moves a model that was loaded with `follow_updates` to the generations that a fresh load would
  // choose, and returns whether it moved. It waits for running batches, and blocks new batches only
  // while the changed rows are evicted. All other rows stay cached.
  //
  // After a failure, the model keeps its generations. But if one of those has been dropped, or a
  // device failed during the move, Run fails until a later Refresh succeeds. FailedPrecondition if
  // a table has changed its shape or kind, in which case the model must be loaded again.
  //
  // The method is const because models are shared as const. Everyone who shares the model sees the
  // move.
  virtual absl::StatusOr<bool> Refresh() const = 0;

  // Returns the ids whose rows the caches hold now, with a list for each cached table. Batches go
  // on meanwhile. It takes about a second for ten million ids.
  virtual HotIds CollectHotIds() const = 0;

  // Starts loading the rows of these ids into the caches, in the background, and returns how many
  // of the ids suit the model's cached tables. Where room is short, the most used rows are loaded.
  // Tables are matched by name, so the ids may come from another version of the model. It never
  // changes a result, and it ignores errors.
  virtual int64_t Warm(const HotIds& ids) const = 0;

  // Waits for the background work that the model's row caches have been given so far, by any model:
  // warming, prefetching, and copying resident tables into memory.
  virtual void WaitUntilWarm() const = 0;

  virtual std::vector<GenerationReport> Generations() const = 0;
  virtual std::vector<TableReport> Tables() const = 0;
  virtual std::vector<DeviceReport> Devices() const = 0;

  // Those of 1 MiB or more, the largest first. In a pipeline, each stage's come together.
  virtual std::vector<UnbudgetedWeight> UnbudgetedWeights() const = 0;

  // Why the signature's `independent_rows` is false, for people to read; empty if it is true.
  virtual std::string RowDependence() const = 0;

  // The operators that ONNX Runtime runs, in alphabetical order.
  virtual std::vector<std::string> FallbackOperators() const = 0;

  // The lowered program, for people to read: an instruction a line, with where it runs.
  virtual std::string DescribeProgram() const = 0;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_MODEL_H_
