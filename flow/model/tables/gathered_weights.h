// Finds, without compiling a model, the weights that may be its tables. A store can hold such a
// weight's rows even where the model at hand reads the weight whole, as it may in training.

#ifndef LARDER_FLOW_MODEL_TABLES_GATHERED_WEIGHTS_H_
#define LARDER_FLOW_MODEL_TABLES_GATHERED_WEIGHTS_H_

#include <set>
#include <string>

#include "flow/graph/onnx/onnx_model.h"

namespace larder {

// The names of the weights with at least one axis that a node gathers from, directly or through
// nodes that read only weights. Thread-safe.
std::set<std::string> FindGatheredWeights(const graph::OnnxModel& model);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TABLES_GATHERED_WEIGHTS_H_
