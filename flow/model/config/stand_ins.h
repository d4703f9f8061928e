// Finding what an exporter has built into a model from a placeholder's stand-in. Such a model would
// go on using the stand-in's size or values, whatever the store holds.

#ifndef LARDER_FLOW_MODEL_CONFIG_STAND_INS_H_
#define LARDER_FLOW_MODEL_CONFIG_STAND_INS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "flow/graph/onnx/onnx_model.h"

namespace larder {

// In all of these, `table` is a matrix among the model's weights and still has its values. Each
// returns "" if it finds nothing, fails only if the model's files cannot be read, and is
// thread-safe.

// The label of a node that limits the table's ids to about its number of rows, by a constant: a
// remainder, a clamp, a range check or a test for the last row. `stored_rows` is the size of the
// table that takes its place, if that is dense. A limit that suits that size does not count.
absl::StatusOr<std::string> FindUseOfRowCount(const graph::OnnxModel& model,
                                              const std::string& table,
                                              std::optional<int64_t> stored_rows);

// The name of another weight that is the table transposed, as an exporter leaves an output layer
// that was tied to it. A few rows are compared, so the table may have any size.
absl::StatusOr<std::string> FindTransposedCopy(const graph::OnnxModel& model,
                                               const std::string& table);

// The name of another weight, itself no table, that consists of the table's rows, as an exporter
// leaves a lookup of constant ids. Tables of more than 16 MiB are not searched.
absl::StatusOr<std::string> FindCopiedRows(const graph::OnnxModel& model, const std::string& table);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_CONFIG_STAND_INS_H_
