// Imports a model for training. A file that was exported in training mode holds dropout and batch
// norms that use the batch's statistics, which Import refuses. Here such a file gives two graphs,
// as a PyTorch module behaves in two ways after train() and after eval().
//
// A file is in training mode if it has a Dropout whose `training_mode` is true, a
// BatchNormalization in training mode, or one of Bernoulli, RandomUniform, RandomNormal and their
// -Like forms. For any other file, both graphs are exactly what Import gives.

#ifndef LARDER_FLOW_GRAPH_IMPORT_TRAINING_MODE_H_
#define LARDER_FLOW_GRAPH_IMPORT_TRAINING_MODE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/graph/evaluator.h"
#include "flow/graph/ir.h"
#include "flow/graph/onnx/onnx_model.h"

namespace larder::graph {

inline constexpr char kNoiseKeyInput[] = "#noise key";

inline constexpr char kRecurrentCellRefusal[] =
    "a recurrent cell has no gradient; train the model in PyTorch, with larder.torch for its "
    "tables";

// Neither graph has dead nodes. If the file gives running statistics as outputs, those outputs are
// left out of both.
struct TrainingGraphs {
  // Dropout is active, and batch norms use the batch's statistics. The inputs are the model's, and
  // then the noise key if there is one. The outputs are those of `evaluation`, and then the new
  // value of each of `running_statistics`, under the weight's name. Since these are outputs, passes
  // keep track of their nodes.
  Graph step;

  // Dropout is off, and batch norms use their stored statistics. Any other random number takes its
  // mean, and a float mask that is drawn from uniform numbers takes its probability. The inputs are
  // the model's.
  Graph evaluation;

  // Whether `step` has one more input, kNoiseKeyInput, which is int64[1]. Each random number is a
  // hash of that key, of the node that draws it and of the element's position. Any two keys give
  // independent numbers, even consecutive keys, so the caller need only pass a different key for
  // each seed and step. Masks and uniform numbers have the same bits on every device and at every
  // thread count.
  bool has_noise_key = false;

  // Whether a batch norm of `step` makes a row's result depend on the other rows of its batch. A
  // batch of one row then gives no useful gradient, and PyTorch refuses it.
  bool uses_batch_statistics = false;

  // The weights that hold running means and variances, each once. A new value has the weight's type
  // and shape, and is computed from the weight's one WeightOp, which the caller replaces by an
  // input in both graphs. No gradient leads to these weights.
  //
  // As in PyTorch, the variance that is averaged is the unbiased one, and a layer that is applied
  // twice is updated twice. A batch with one value for each channel leaves the variance as it is.
  std::vector<std::string> running_statistics;
};

// Fails as Import does. If an unsupported model has a recurrent cell, the error names that too,
// since the user would meet it next. Deterministic, and reads weights only through `read_weight`.
absl::StatusOr<TrainingGraphs> ImportForTraining(const OnnxModel& model,
                                                 const WeightAccessor& read_weight);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_IMPORT_TRAINING_MODE_H_
