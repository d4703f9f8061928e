// Trains an ONNX model one batch at a time, with its tables behind the row cache. The caller
// supplies the batches; training_job.h has a whole loop over a file. See
// docs/reference/training.md.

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
#include "flow/model/model.h"
#include "flow/model/runtime.h"
#include "flow/model/train/examples.h"
#include "flow/model/train/weight_report.h"
#include "ps/optimizer.h"

namespace larder {

struct TrainerOptions {
  std::vector<Task> AllTasks() const {
    if (!tasks.empty()) return tasks;
    std::vector<Task> only(1);
    only[0].loss = loss;
    return only;
  }
  const ps::Optimizer& TableOptimizer() const {
    return table_optimizer ? *table_optimizer : optimizer;
  }

  // The loss of a model with one task. For several tasks, fill in `tasks`, which replaces it.
  Loss loss = Loss::kBinaryCrossEntropy;
  std::vector<Task> tasks;
  ps::Optimizer optimizer = ps::Optimizer::Adam(0.001);
  // If set, it replaces `optimizer` for the tables that are read by rows.
  std::optional<ps::Optimizer> table_optimizer;
  // If set, a step's gradients are scaled down where the L2 norm of them all would be larger.
  std::optional<double> clip_norm;
  // Decides the masks of dropout, together with the number of the step.
  uint64_t seed = 0;
  // If not empty, the path of another export of the same model from the same weights, such as one
  // without the loss. Export then writes that model, with the trained weights.
  std::string scoring_model;
  // The weights to train. Empty means all of the model's parameters. Otherwise the entries apply in
  // order: a name adds that weight, a pattern with `*` adds the parameters that match, and either
  // of these after a `-` removes instead. If the first entry is a removal, the list starts from all
  // the parameters.
  std::vector<std::string> trainable;
  // Each table's padding row, which training never changes. If unset, Create reads each dense
  // table, and takes a single row of zeros among other rows as its padding row. Create refuses a
  // table that has a few such rows.
  std::optional<std::map<std::string, int64_t>> padding_rows;
  // Training never uses the fallback, and `weights` must be empty.
  LoadOptions load;
  // Whether Export publishes the changed rows of the tables that come from a store. A placeholder
  // cannot train without it.
  bool publish = false;
  // To resume a run, pass the `parent` of each of the first run's trained_generations(). These
  // generations are chosen ahead of newer ones.
  std::vector<ps::GenerationId> resumed_generations;
  // To resume a run, pass the first run's weights(). Only `name`, `trains()` and `padding_row` are
  // used. What the first run inferred from the graph and the weights' values is then kept, and not
  // inferred again.
  std::vector<WeightReport> resumed_weights;
};

// A generation that training reads tables from, and the child that training published over it.
struct TrainedGeneration {
  std::string store;
  std::string store_namespace;
  ps::GenerationId parent;
  // The generation that the last Export published, or found already published. 0 for none.
  int64_t child = 0;
  int64_t changed_rows = 0;
};

// A trainer never writes to the model's files, and writes to a store only when Export publishes
// rows. It owns its devices and row cache. Not thread-safe.
class Trainer {
 public:
  // Chooses the weights to train and compiles the model. Writes nothing except to the compile
  // cache. Fails as Runtime::Load does; with Unimplemented for an operator without a gradient or
  // for a group of devices; and with InvalidArgument if the options, such as the tasks, do not fit
  // the model.
  static absl::StatusOr<std::unique_ptr<Trainer>> Create(const std::string& path,
                                                         RuntimeOptions runtime,
                                                         const TrainerOptions& options,
                                                         LoadReport* report = nullptr);

  virtual ~Trainer() = default;

  // The model's inputs, and its scores as in Evaluation.
  virtual const Signature& signature() const = 0;
  virtual const std::vector<TaskReport>& tasks() const = 0;
  // Whether the rows of a batch may affect each other's losses, as with batch statistics or
  // in-batch negatives, so that a step cannot be taken in parts.
  virtual bool needs_whole_batches() const = 0;
  // Whether a step draws random numbers, as dropout does.
  virtual bool uses_seed() const = 0;
  // Every floating-point weight, by name.
  virtual const std::vector<WeightReport>& weights() const = 0;
  // A digest of the model, its rules for ids, and the rows that training starts from.
  virtual const std::string& identity() const = 0;
  virtual const std::vector<TrainedGeneration>& trained_generations() const = 0;

  // Restores the checkpoint in `folder`, and returns the `position` that was saved with it. If
  // there is no checkpoint, creates the folder and returns "". Call it before Step, Evaluate,
  // Checkpoint and Export. Until then, Prefetch and Tables do nothing.
  //
  // FailedPrecondition for a second call, or if the checkpoint has another model, loss, kind of
  // optimizer or choice of weights; the checkpoint then stays intact. Aborted if the folder is in
  // use.
  virtual absl::StatusOr<std::string> Start(const std::string& folder) = 0;

  virtual int64_t steps() const = 0;

  // As Model::Prefetch. A row that is fetched early still gets every update.
  virtual void Prefetch(const Examples& examples) = 0;

  // Takes one optimizer step, and returns the weighted loss before it. Fails as Model::Run and
  // CheckExamples do, or with InvalidArgument for an empty batch, or if the loss or a gradient is
  // not finite. The first step is FailedPrecondition if the store would no longer take the rows to
  // publish. A failed step changes nothing.
  absl::StatusOr<double> Step(const Examples& examples) { return StepInParts({&examples, 1}); }

  // Takes one step on the rows of all `parts`, which may have sequences of different lengths.
  // BlamedRow counts within the part that failed.
  virtual absl::StatusOr<double> StepInParts(absl::Span<const Examples> parts) = 0;

  virtual absl::StatusOr<Evaluation> Evaluate(const Examples& examples) = 0;

  // Atomically replaces the checkpoint with all weights, the optimizer's state and `position`.
  virtual absl::Status Checkpoint(std::string_view position) = 0;

  // Returns the files that Export would write: `path`, "`path`.data" and, if the original model has
  // a config, the larder.txtpb beside them. InvalidArgument if any is a file of the original model.
  virtual absl::StatusOr<std::vector<std::string>> FilesOfExport(const std::string& path) const = 0;

  // Writes the model with its present weights to FilesOfExport(path). The files appear whole or not
  // at all, and only after the rows to publish are in their store. A repeated call publishes
  // nothing twice. The rows are applied on top of any updates that were published during training,
  // and FailedPrecondition means that they would undo such an update. Also fails as ps::Update
  // does.
  virtual absl::Status Export(const std::string& path) = 0;

  virtual std::vector<TableReport> Tables() const = 0;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TRAIN_TRAINER_H_
