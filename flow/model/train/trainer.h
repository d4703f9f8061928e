// Training an ONNX model through the row cache. See docs/reference/training.md.

#ifndef LARDER_FLOW_MODEL_TRAIN_TRAINER_H_
#define LARDER_FLOW_MODEL_TRAIN_TRAINER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/graph/gradient/loss_kind.h"
#include "flow/model/model.h"
#include "flow/model/runtime.h"
#include "flow/model/train/weight_report.h"
#include "ps/optimizer.h"

namespace larder {

struct TrainerOptions {
  Loss loss = Loss::kBinaryCrossEntropy;
  ps::Optimizer optimizer = ps::Optimizer::Adam(0.001);
  // Empty for the model's parameters. Otherwise, in turn: a name adds that weight, a pattern with
  // `*` adds the parameters that match, and either after a `-` removes. A removal that comes first
  // starts from the parameters.
  std::vector<std::string> trainable;
  // By table, a row that never changes. By default that is a lone row of zeros among rows that are
  // not, which Create reads the whole table to find. It refuses a table that has a few.
  std::optional<std::map<std::string, int64_t>> padding_rows;
  // Training has no fallback, and replaces no weights.
  LoadOptions load;
  // Whether Export publishes the changed rows of the tables that come from a store. A placeholder
  // cannot train without it.
  bool publish = false;
  // To resume, the `parent` of each of the first run's trained_generations(). They win over newer
  // ones.
  std::vector<ps::GenerationId> resumed_generations;
  // To resume, the first run's weights(), of which the names, `trains` and `padding_row` count.
  // What that run inferred from the graph and the values then stands, and is not inferred again.
  std::vector<WeightReport> resumed_weights;
};

// A generation that tables come from.
struct TrainedGeneration {
  std::string store;
  std::string store_namespace;
  ps::GenerationId parent;
  // What the last Export published, or found to be published already. 0 for none.
  int64_t child = 0;
  int64_t changed_rows = 0;
};

// One batch. It is read only during the call.
struct Examples {
  absl::Span<const Tensor> inputs;  // In the signature's order.
  Tensor labels;                    // float32[rows].
  int64_t first_row = 0;            // As in RunOptions.
};

// float32[rows].
struct Evaluation {
  Tensor scores;
  Tensor losses;
};

// InvalidArgument, with BlamedRow, unless each label is finite and, for cross-entropy, in [0, 1].
absl::Status CheckLabels(Loss loss, absl::Span<const float> labels);

// The model's files are only read, and so is a store, but for what Export publishes. Not
// thread-safe.
class Trainer {
 public:
  // Chooses the weights and compiles, and writes nothing but the compile cache. Fails as
  // Runtime::Load does; with Unimplemented, naming it, for an operator without a gradient, or a
  // group of devices; and with InvalidArgument for a model without one score a row, or options that
  // do not fit it.
  static absl::StatusOr<std::unique_ptr<Trainer>> Create(const std::string& path,
                                                         RuntimeOptions runtime,
                                                         const TrainerOptions& options,
                                                         LoadReport* report = nullptr);

  virtual ~Trainer() = default;

  // The model's inputs, and its scores as a vector.
  virtual const Signature& signature() const = 0;
  // Every floating-point weight, by name.
  virtual const std::vector<WeightReport>& weights() const = 0;
  // A digest of the model, its rules for ids, and the rows that training starts from.
  virtual const std::string& identity() const = 0;
  virtual const std::vector<TrainedGeneration>& trained_generations() const = 0;

  // Goes back to the checkpoint in `folder` and returns its position, or makes the folder and
  // returns "". Step, Evaluate, Checkpoint and Export need it, and before it Prefetch and Tables do
  // nothing. FailedPrecondition for a second call or, with the checkpoint intact, if that is of
  // another model, loss, kind of optimizer or choice of weights; Aborted if the folder is in use.
  virtual absl::StatusOr<std::string> Start(const std::string& folder) = 0;

  virtual int64_t steps() const = 0;

  // As Model::Prefetch. A row that is fetched early still gets every update.
  virtual void Prefetch(const Examples& examples) = 0;

  // Takes one optimizer step, and returns the mean loss before it. Fails as Model::Run and
  // CheckLabels do, or with InvalidArgument for an empty batch, or if the loss or a gradient is not
  // finite. The first step is FailedPrecondition if the store would no longer take the rows to
  // publish. A failed step changes nothing.
  virtual absl::StatusOr<double> Step(const Examples& examples) = 0;

  virtual absl::StatusOr<Evaluation> Evaluate(const Examples& examples) = 0;

  // Atomically replaces the checkpoint with all weights, the optimizer's state and `position`.
  virtual absl::Status Checkpoint(std::string_view position) = 0;

  // `path`, "`path`.data" and, if the source has a config, the larder.txtpb beside them.
  // InvalidArgument if one is the source's.
  virtual absl::StatusOr<std::vector<std::string>> FilesOfExport(const std::string& path) const = 0;

  // Streams the model as it is now to those files, which appear whole or not at all, and only once
  // the rows to publish are in their store. Repeating it publishes nothing twice. The rows go on
  // top of updates that were published meanwhile, and FailedPrecondition means that they would undo
  // one. Otherwise it fails as ps::Update does.
  virtual absl::Status Export(const std::string& path) = 0;

  virtual std::vector<TableReport> Tables() const = 0;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TRAIN_TRAINER_H_
