// Finding what an exporter has built into a model from a placeholder's stand-in. Such a model would
// go on using the stand-in's size or values, whatever the store holds.

#ifndef LARDER_FLOW_MODEL_CONFIG_STAND_INS_H_
#define LARDER_FLOW_MODEL_CONFIG_STAND_INS_H_

#include <string>

#include "absl/status/statusor.h"
#include "flow/graph/onnx/onnx_model.h"

namespace larder {

// In all of these, `table` is a matrix among the model's weights and still has its values. Each
// returns "" if it finds nothing, fails only if the model's files cannot be read, and is
// thread-safe.

// The label of a node that limits the table's ids to its number of rows, which it has as a
// constant: a remainder, a clamp or a range check.
absl::StatusOr<std::string> FindUseOfRowCount(const graph::OnnxModel& model,
                                              const std::string& table);

// The name of another weight that is the table transposed, as an exporter leaves an output layer
// that was tied to it. A few rows are compared, so the table may have any size.
absl::StatusOr<std::string> FindTransposedCopy(const graph::OnnxModel& model,
                                               const std::string& table);

// The name of another weight, itself no table, that consists of the table's rows, as an exporter
// leaves a lookup of constant ids. Tables of more than 16 MiB are not searched.
absl::StatusOr<std::string> FindCopiedRows(const graph::OnnxModel& model, const std::string& table);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_CONFIG_STAND_INS_H_
