// The weights that train and are not tables, in host memory with their optimizer state.

#ifndef LARDER_FLOW_MODEL_TRAIN_WEIGHTS_DENSE_WEIGHTS_H_
#define LARDER_FLOW_MODEL_TRAIN_WEIGHTS_DENSE_WEIGHTS_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/graph/gradient/ports.pb.h"
#include "flow/model/engine.h"
#include "flow/model/train/checkpoint.pb.h"
#include "flow/model/train/weights/source_model.h"
#include "ps/optimizer.h"

namespace larder::train {

// `outputs` below are those of a step. Not thread-safe.
class DenseWeights {
 public:
  // The engine outlives the result. ResourceExhausted if they would not fit in a checkpoint.
  static absl::StatusOr<DenseWeights> Read(const Engine& engine, const graph::OnnxModel& model,
                                           const graph::TrainingPorts& ports,
                                           const ps::Optimizer& optimizer);

  // In float32. They share the elements, which each step changes.
  void AppendTo(std::vector<Tensor>& inputs) const;

  // InvalidArgument, naming the weight, for a gradient that is not finite.
  absl::Status CheckGradients(absl::Span<const Tensor> outputs) const;
  // Likewise for the weights and their state.
  absl::Status CheckValues() const;

  // `step` counts from 1.
  void Update(absl::Span<const Tensor> outputs, int64_t step);

  void Save(Checkpoint& checkpoint) const;
  // FailedPrecondition, with nothing changed, if it has other weights.
  absl::Status Restore(const Checkpoint& checkpoint);

  // In the model's own types. The streams borrow this.
  void AddStreams(std::map<std::string, WeightStream>& streams) const;

 private:
  struct Entry {
    std::string name;
    DType stored_type;
    size_t gradient;
    Tensor record;
    Tensor value;  // The start of the record.
  };

  DenseWeights(const Engine& engine, const ps::Optimizer& optimizer)
      : engine_(&engine), optimizer_(optimizer) {}

  const Engine* engine_;
  ps::Optimizer optimizer_;
  std::vector<Entry> entries_;
};

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_WEIGHTS_DENSE_WEIGHTS_H_
