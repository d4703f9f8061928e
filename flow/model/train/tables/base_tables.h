// Opens the rows that a model's tables have at the start of training, from the model's files or
// from a store. Training only reads these base rows; its changes go to an overlay (see overlay.h).

#ifndef LARDER_FLOW_MODEL_TRAIN_TABLES_BASE_TABLES_H_
#define LARDER_FLOW_MODEL_TRAIN_TABLES_BASE_TABLES_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/graph/gradient/compile_training.h"
#include "flow/model/tables/bound_table.h"
#include "flow/model/tables/table_binding.h"
#include "flow/model/train/weights/source_model.h"
#include "ps/store/row_store.h"

namespace larder::train {

struct BaseTable {
  bool is_in_store() const { return bound.origin != BoundTable::kOwnFiles; }

  std::string name;
  // If the table was separated from a merged weight, this is the binding of that merged weight.
  BoundTable bound;
  bool trains = false;
  // The base rows. They are converted to float32 if the table trains, since small steps would
  // vanish in float16.
  std::shared_ptr<ps::RowStore> rows;
  DType type_in_file = DType::kFloat32;
  std::optional<int64_t> padding_row;
};

// What training has changed in one table.
struct TrainedRows {
  // The records that have changed since training first started.
  std::shared_ptr<ps::RowStore> changed;
  // Set once rows have expired: all the rows that the table still has.
  std::shared_ptr<ps::RowStore> remaining;
};

// Returns the tables in the order of the step program. Fails as
// TableBinding::Bind does. InvalidArgument if a padding row is not a row of a table that trains, or
// if `padding_rows` is unset and a table has several rows that could be its padding row.
absl::StatusOr<std::vector<BaseTable>> OpenBaseTables(
    const SourceModel& source, const graph::TrainingPrograms& programs, TableBinding& binding,
    const std::optional<std::map<std::string, int64_t>>& padding_rows);

// Returns the Unimplemented error for a table that would have to train in a quantised format.
absl::Status RefuseQuantizedTable(std::string_view name);

// Calls `visit` with blocks of the table's rows, converted to `format` and without their optimizer
// state. The rows of a block are contiguous in memory.
absl::Status ScanRows(ps::RowStore& table, const RowFormat& format, ps::RowStore::Visit visit);

// Passes a table's records to its argument, as RowStore::Scan does.
using RecordScan = std::function<absl::Status(ps::RowStore::Visit)>;

// Like ScanRows for a dense table, as a stream of bytes.
WeightStream StreamOfRows(ps::TableSchema schema, RecordScan scan, DType type);

// Returns whether the table has a row for each of the ids. Fails as RowStore::Read does.
absl::StatusOr<std::vector<bool>> FindIds(ps::RowStore& table, absl::Span<const int64_t> ids);

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_TABLES_BASE_TABLES_H_
