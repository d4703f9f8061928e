// One of a model's tables, with its rows and its settings.

#ifndef LARDER_FLOW_MODEL_TABLES_BOUND_TABLE_H_
#define LARDER_FLOW_MODEL_TABLES_BOUND_TABLE_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/graph/onnx/onnx_model.h"
#include "flow/model/config/config.h"
#include "flow/program/executor/lookups/row_source.h"
#include "flow/program/program.pb.h"
#include "flow/signature.h"
#include "ps/store/generation.h"
#include "ps/store/row_store.h"
#include "ps/table.h"

namespace larder {

// A table that is also read whole is a dense weight too, and stays with the others in the file.
inline bool IsStorable(const program::Table& table) { return table.read_whole_by().empty(); }

// The weight of the table's name. Fails as FindWeight does.
absl::StatusOr<std::shared_ptr<ps::RowStore>> OpenOwnTable(const program::Table& table,
                                                           const graph::OnnxModel& model,
                                                           bool direct_io);

// FailedPrecondition if the generation has no such table.
absl::StatusOr<size_t> PositionOf(const std::string& table, const ps::Generation& generation);

// InvalidArgument: "the config's table 'items' " and the cause.
absl::Status RefuseTable(const TableConfig& table, std::string_view cause);

// Sets `holds_keys` on each int64 input of `signature` whose values `program` uses, unchanged, as
// ids of one of the `keyed_tables` and of no dense table.
void MarkKeyInputs(const program::Program& program, absl::Span<const std::string> keyed_tables,
                   Signature& signature);

struct BoundTable {
  static constexpr int kOwnFiles = -1;

  program::IdRules id_rules() const;
  ps::UnknownIds unknown_ids() const;
  // "keyed; unknown ids give zeros".
  std::string DescribeIds() const;
  // The stored table's name if this table is a placeholder, and otherwise empty.
  std::string PlaceholderAlias() const { return config.IsPlaceholder() ? config.StoredName() : ""; }

  // Its place among the tables of a generation, checked against `rows`' shape and kind.
  absl::StatusOr<size_t> FindIn(const ps::Generation& generation) const;
  // InvalidArgument if `candidate` lacks the row that stands in for unknown ids.
  absl::Status CheckSubstitute(ps::RowStore& candidate) const;

  TableConfig config;  // The defaults, if the model's config does not name it.
  std::shared_ptr<ps::RowStore> rows;
  int origin = kOwnFiles;   // A position in TableBinding::origins().
  bool read_whole = false;  // Whether the graph also reads all of the table, as a dense weight.
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TABLES_BOUND_TABLE_H_
