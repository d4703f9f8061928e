// From an ONNX model to the programs that train it.

#ifndef LARDER_FLOW_GRAPH_GRADIENT_COMPILE_TRAINING_H_
#define LARDER_FLOW_GRAPH_GRADIENT_COMPILE_TRAINING_H_

#include <functional>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "flow/graph/gradient/loss_kind.h"
#include "flow/graph/gradient/ports.pb.h"
#include "flow/graph/onnx/onnx_model.h"
#include "flow/graph/target.h"
#include "flow/program/program.pb.h"

namespace larder::graph {

using WeightNames = std::set<std::string, std::less<>>;

// The first outputs of both programs.
enum TrainingOutput : int { kScores, kLosses };

struct TrainingPrograms {
  program::Program step;
  // Takes the same inputs, and stops before the gradients.
  program::Program forward;
  TrainingPorts ports;
};

// Trains those of `trainable` that affect the score and did not steer compilation. A table stays
// sparse unless it is also read whole; either way the programs read it as float32. Deterministic,
// and guarded as Compile's programs are. InvalidArgument unless the model has one output, with one
// float for each row; Unimplemented, naming it, for an operator without a gradient.
absl::StatusOr<TrainingPrograms> CompileTraining(const OnnxModel& model, Loss loss,
                                                 const WeightNames& trainable, const Target& target,
                                                 bool optimize);

// DataLoss unless the programs are sound, and have the inputs and outputs that the ports name.
absl::Status VerifyTraining(const TrainingPrograms& programs);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_GRADIENT_COMPILE_TRAINING_H_
