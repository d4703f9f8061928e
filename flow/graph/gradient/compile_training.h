// Compiles an ONNX model for training, into two programs: a step program that computes the loss and
// the gradients, and a forward program that computes only the scores and the loss.

#ifndef LARDER_FLOW_GRAPH_GRADIENT_COMPILE_TRAINING_H_
#define LARDER_FLOW_GRAPH_GRADIENT_COMPILE_TRAINING_H_

#include <functional>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/graph/gradient/ports.pb.h"
#include "flow/graph/gradient/task.h"
#include "flow/graph/onnx/onnx_model.h"
#include "flow/graph/target.h"
#include "flow/program/program.pb.h"

namespace larder::graph {

using WeightNames = std::set<std::string, std::less<>>;

// The number of inputs between the model's own and the dense weights. See ports.proto.
inline constexpr int kTaskInputs = 2;

// The first outputs of both programs.
enum TrainingOutput : int { kScores, kLosses };

struct TrainingPrograms {
  program::Program step;
  // Takes the inputs of `step` apart from the noise key, and computes no gradients. Dropout is off,
  // and batch norms use their running statistics.
  program::Program forward;
  TrainingPorts ports;
};

// Computes gradients for the weights in `trainable` that affect the score and have no guard (see
// compile.h). A table gets sparse gradients, unless the model also reads the table whole; either
// way the programs read it as float32. Deterministic, and the programs have guards as Compile's do.
// The tasks' weights play no part, since they reach the programs among the shares.
// InvalidArgument unless the tasks fit the model's outputs.
// Unimplemented, naming the operator, for an operator without a gradient.
absl::StatusOr<TrainingPrograms> CompileTraining(const OnnxModel& model,
                                                 absl::Span<const Task> tasks,
                                                 const WeightNames& trainable, const Target& target,
                                                 bool optimize);

// DataLoss unless the programs are sound, and have the inputs and outputs that the ports name.
absl::Status VerifyTraining(const TrainingPrograms& programs);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_GRADIENT_COMPILE_TRAINING_H_
