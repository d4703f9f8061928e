// If an output layer is tied to a table, an exporter's constant folding may give the layer a weight
// of its own: the table transposed, and perhaps without a few rows, such as the padding. This file
// undoes that, so that the rows are held once and updates reach the layer too. It is thread-safe,
// and keeps no reference to the model.

#ifndef LARDER_FLOW_MODEL_TABLES_TIED_COPIES_H_
#define LARDER_FLOW_MODEL_TABLES_TIED_COPIES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/graph/onnx/onnx_model.h"

namespace larder {

// Replaces each weight that is multiplied, and is such a copy in every bit, by nodes that compute
// it from the table. The model's structure then shows the tie, so a compile cache tells it from a
// model whose copy differs. Returns a warning for each copy that is left because it matches several
// tables. Fails only if the model's files cannot be read.
absl::StatusOr<std::vector<std::string>> TieCopies(graph::OnnxModel& model);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TABLES_TIED_COPIES_H_
