// The rows that a model's tables start from.

#ifndef LARDER_FLOW_MODEL_TRAIN_TABLES_BASE_TABLES_H_
#define LARDER_FLOW_MODEL_TRAIN_TABLES_BASE_TABLES_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/graph/gradient/compile_training.h"
#include "flow/model/engine.h"
#include "flow/model/tables/bound_table.h"
#include "flow/model/tables/table_binding.h"
#include "flow/model/train/weights/source_model.h"
#include "ps/store/row_store.h"

namespace larder::train {

struct BaseTable {
  bool is_in_store() const { return bound.origin != BoundTable::kOwnFiles; }
  DType stored_type() const { return bound.rows->schema().type; }

  std::string name;
  // If the table is a copy of a merged weight, that of the original.
  BoundTable bound;
  bool trains = false;
  // In float32 if the table trains, since small steps would vanish in float16.
  std::shared_ptr<ps::RowStore> rows;
  std::optional<int64_t> padding_row;
};

// In the step's order. The engine outlives the result. Fails as TableBinding::Bind does, or with
// InvalidArgument for a padding row that no training table has, or if `padding_rows` is unset and
// a table has several rows that could be its padding.
absl::StatusOr<std::vector<BaseTable>> OpenBaseTables(
    const Engine& engine, const SourceModel& source, const graph::TrainingPrograms& programs,
    TableBinding& binding, const std::optional<std::map<std::string, int64_t>>& padding_rows);

// Shows `visit` the table's rows without their optimizer state, as `type`. Those of a block lie end
// to end.
absl::Status ScanRows(ps::RowStore& table, DType type, ps::RowStore::Visit visit);

// The same for a dense table, as bytes.
WeightStream StreamOfRows(std::shared_ptr<ps::RowStore> table, DType type);

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_TABLES_BASE_TABLES_H_
