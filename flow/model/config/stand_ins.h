// A stand-in is the small weight that a model is exported with in place of a stored table (see
// "Placeholder" in docs/concepts.md). These functions detect whether the exporter has copied the
// stand-in's row count or values into other parts of the model. Such a model would go on using the
// copies, whatever the store holds.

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

// Returns the label of a node that limits the table's ids by a constant close to the stand-in's row
// count: a remainder, a clamp, a range check or a test for the last row. `stored_rows` is the
// stored table's row count, if that table is dense. A limit that suits the stored table is not
// reported.
absl::StatusOr<std::string> FindUseOfRowCount(const graph::OnnxModel& model,
                                              const std::string& table,
                                              std::optional<int64_t> stored_rows);

// Returns the name of another weight that is the table transposed, which is how an exporter writes
// an output layer that was tied to the table. Only a few rows are compared, so the table may have
// any size.
absl::StatusOr<std::string> FindTransposedCopy(const graph::OnnxModel& model,
                                               const std::string& table);

// Returns the name of another weight that is not a table and consists of the table's rows, which is
// how an exporter writes a lookup of constant ids. Tables of more than 16 MiB are not searched.
absl::StatusOr<std::string> FindCopiedRows(const graph::OnnxModel& model, const std::string& table);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_CONFIG_STAND_INS_H_
