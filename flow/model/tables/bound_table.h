// One of a model's tables after TableBinding has decided where its rows come from: the open store,
// and the config's rules for the table's ids.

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

// Whether the table's rows can come from a store. A table that the graph also reads whole, unless
// only by products that read it in place, is a dense weight too. It stays in the model's files with
// the other dense weights.
inline bool IsStorable(const program::Table& table) { return table.read_whole_by().empty(); }

// The schema of a weight as a table, with a row for each position of its first axis.
ps::TableSchema SchemaOf(const std::string& name, const graph::Weight& weight);

// Opens a weight in the model's own files as a read-only store. NotFound if there is no such
// weight.
absl::StatusOr<std::shared_ptr<ps::RowStore>> OpenOwnTable(const std::string& name,
                                                           const graph::OnnxModel& model,
                                                           bool direct_io);

// Whether the rows of `own` can be converted into those of `stored`, which is the same table in a
// store.
bool CanConvert(const ps::TableSchema& own, const ps::TableSchema& stored);

// Returns the table's position among the generation's tables. FailedPrecondition if the generation
// has no such table.
absl::StatusOr<size_t> PositionOf(const std::string& table, const ps::Generation& generation);

// Returns InvalidArgument, with a message such as "the config's table 'items' " followed by
// `cause`.
absl::Status RefuseTable(const TableConfig& table, std::string_view cause);

// Sets `holds_keys` on each int64 input of `signature` whose values `program` uses, unchanged, as
// ids of one of the `keyed_tables` and of no dense table.
void MarkKeyInputs(const program::Program& program, absl::Span<const std::string> keyed_tables,
                   Signature& signature);

struct BoundTable {
  static constexpr int kOwnFiles = -1;

  program::IdRules id_rules() const;
  ps::UnknownIds unknown_ids() const;
  // The rules for ids as text, such as "keyed; unknown ids give zeros".
  std::string DescribeIds() const;
  // The stored table's name if this table is a placeholder, and otherwise empty.
  std::string PlaceholderAlias() const { return config.IsPlaceholder() ? config.StoredName() : ""; }

  // Returns this table's position among the generation's tables. FailedPrecondition if the
  // generation lacks the table, or has it with another shape or kind than `rows`.
  absl::StatusOr<size_t> FindIn(const ps::Generation& generation) const;
  // InvalidArgument if `candidate` lacks the substitute row that the config names for unknown ids.
  absl::Status CheckSubstitute(ps::RowStore& candidate) const;

  TableConfig config;  // The defaults, if the model's config does not name the table.
  std::shared_ptr<ps::RowStore> rows;
  int origin = kOwnFiles;   // A position in TableBinding::origins().
  bool read_whole = false;  // Whether the graph also reads all of the table.
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TABLES_BOUND_TABLE_H_
