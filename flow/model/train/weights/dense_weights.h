// Holds the dense weights that train, in host memory with their optimizer state, and applies their
// gradients. A table that the graph also reads whole trains as a dense weight. The running
// statistics of batch norms are kept here too, and take their new values in place of gradients.

#ifndef LARDER_FLOW_MODEL_TRAIN_WEIGHTS_DENSE_WEIGHTS_H_
#define LARDER_FLOW_MODEL_TRAIN_WEIGHTS_DENSE_WEIGHTS_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/graph/gradient/ports.pb.h"
#include "flow/model/engine.h"
#include "flow/model/train/checkpoint.pb.h"
#include "flow/model/train/weights/source_model.h"
#include "ps/optimizer.h"

namespace larder::train {

// Not thread-safe.
class DenseWeights {
 public:
  // The engine must outlive the result. ResourceExhausted if the weights and their optimizer state
  // would not fit in a checkpoint.
  static absl::StatusOr<DenseWeights> Read(const Engine& engine, const graph::OnnxModel& model,
                                           const graph::TrainingPorts& ports,
                                           const ps::Optimizer& optimizer);

  // Appends the weights, as float32, to a program's inputs. The tensors are views, so each step
  // changes their values.
  void AppendTo(std::vector<Tensor>& inputs) const;

  // Adds the weights' gradients among the step program's `outputs` to those since ClearGradients.
  // It releases the outputs that hold nothing else.
  absl::Status TakeGradients(std::vector<Tensor>& outputs);
  void ClearGradients();
  // The L2 norm of all gradients.
  double GradientNorm() const;

  // InvalidArgument, naming the weight, for a gradient that is not finite.
  absl::Status CheckGradients() const;
  // InvalidArgument, naming the weight, if a value or its optimizer state is not finite.
  absl::Status CheckValues() const;

  // Applies the gradients, times `factor`. `step` counts from 1.
  void Update(float factor, int64_t step);

  void Save(Checkpoint& checkpoint) const;
  // FailedPrecondition, with nothing changed, if the checkpoint has other weights.
  absl::Status Restore(const Checkpoint& checkpoint);

  // Adds a stream for each weight, in the type that the weight has in the model. This object must
  // outlive the streams.
  void AddStreams(std::map<std::string, WeightStream>& streams) const;

 private:
  struct Entry {
    std::string name;
    DType stored_type;
    bool is_statistic;
    size_t output;
    // Whether that output is also the gradient of a table or of another weight.
    bool shares_output;
    Tensor record;
    Tensor value;   // The start of the record.
    Tensor update;  // The gradient, or a statistic's new value. Empty between steps.
  };

  DenseWeights(const Engine& engine, const ps::Optimizer& optimizer)
      : engine_(&engine), optimizer_(optimizer) {}

  const Engine* engine_;
  ps::Optimizer optimizer_;
  std::vector<Entry> entries_;
};

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_WEIGHTS_DENSE_WEIGHTS_H_
