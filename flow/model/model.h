// A loaded model.

#ifndef LARDER_FLOW_MODEL_MODEL_H_
#define LARDER_FLOW_MODEL_MODEL_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/signature.h"

namespace larder {

struct RunOptions {
  // Added to the row that an error message names, for a batch that is part of a larger input.
  int64_t first_row = 0;
  // If set, gets the numbers of the generations that the batch read, in the order of Generations().
  std::vector<int64_t>* generations = nullptr;
};

// The generation that a model reads from one namespace of one store. Most read one, or none.
struct GenerationReport {
  std::string store;  // A URI.
  std::string store_namespace;
  int64_t number = 0;
  int64_t created_unix_seconds = 0;
  // Whether the options, the config or the store's pin chose it, so that newer ones are passed
  // over.
  bool pinned = false;
  // The tables that come from it, by their names in the model.
  std::vector<std::string> tables;
};

// One embedding table, with counts since the model was loaded.
struct TableReport {
  std::string name;
  int64_t rows = 0;
  int64_t width = 0;
  DType type = DType::kFloat32;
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
  int64_t unknown_ids = 0;  // Lookups of ids that it lacks, whether refused or substituted.
  int64_t substitutes = 0;
  int64_t wraps = 0;  // Negative ids that counted from the end.

  // Its name in the store, if the model has only a stand-in for it.
  std::string alias;
  bool keyed = false;
  // For people to read: "keyed; unknown ids give zeros".
  std::string id_description;
};

// One device of the runtime's group.
struct DeviceReport {
  std::string name;
  // Whether it pools its own tables' rows. If not, it only holds them, and the CPU does all else.
  bool computes_on_rows = false;
  // Whether it runs the model's other kernels, as far as it has them.
  bool runs_kernels = false;
};

// Made by Runtime::Load. Thread-safe. It keeps what it needs of its runtime alive.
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
  // Shapes that the loaded program does not take, but the graph does, get a program of their own at
  // their first call. Outputs may then have other ranks than the signature shows.
  virtual absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const Tensor> inputs,
                                                  const RunOptions& options = {}) const = 0;

  // Says that Run will soon get these inputs, so that their rows can be fetched meanwhile. Changes
  // no answer, and leaves any complaint about the inputs to Run.
  virtual void Prefetch(absl::Span<const Tensor> inputs) const = 0;

  // This model, for a caller who supplies optional inputs or knows the ranks of inputs of any rank.
  // `ranks` has the name and rank of each such input. In the result's signature the optional ones
  // follow the others, in the order of their names. The two models share their tables, and either
  // may outlive the other, except that a Service must outlive its result. InvalidArgument for any
  // other name, or a rank that the graph cannot run.
  virtual absl::StatusOr<std::shared_ptr<const Model>> WithInputs(
      const std::map<std::string, int>& ranks) const = 0;

  // Moves a model that was loaded with `follow_updates` to the generations that a fresh load would
  // take, and says whether it moved. It waits for the batches under way, holds back new ones only
  // while the changed rows leave the cache, and keeps all other rows. After a failure the model
  // stays where it was, but if that generation has been dropped, or a device failed midway, runs
  // fail until a later call succeeds. FailedPrecondition if the tables have changed their shape or
  // kind, so that the model must be loaded again. It is const because models are shared that way,
  // and all who share one see it move.
  virtual absl::StatusOr<bool> Refresh() const = 0;

  virtual std::vector<GenerationReport> Generations() const = 0;
  virtual std::vector<TableReport> Tables() const = 0;
  virtual std::vector<DeviceReport> Devices() const = 0;

  // Why the signature's `independent_rows` is false, for people to read; empty if it is true.
  virtual std::string RowDependence() const = 0;

  // The operators that ONNX Runtime runs, in alphabetical order.
  virtual std::vector<std::string> FallbackOperators() const = 0;

  // The lowered program, for people to read: an instruction a line, with where it runs.
  virtual std::string DescribeProgram() const = 0;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_MODEL_H_
