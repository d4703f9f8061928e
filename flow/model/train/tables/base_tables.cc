#include "flow/model/train/tables/base_tables.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "device/float_conversion.h"
#include "flow/model/train/tables/padding_row.h"

namespace larder::train {
namespace {

std::byte* RowOf(const Tensor& matrix, size_t row) {
  return static_cast<std::byte*>(matrix.data()) + row * matrix.shape()[1] * SizeOf(matrix.type());
}

// Copies the rows that `refs` point to into a matrix of `type`.
absl::StatusOr<Tensor> Collect(const ps::TableSchema& schema, absl::Span<const ps::RowRef> refs,
                               DType type) {
  const Shape shape = {std::ssize(refs), schema.width};
  LARDER_ASSIGN_OR_RETURN(Tensor matrix, Tensor::Allocate(type, shape));
  for (size_t i = 0; i < refs.size(); ++i)
    ConvertFloats(schema.type, refs[i].data, type, RowOf(matrix, i), schema.width);
  return matrix;
}

// Presents a read-only table of a narrower type as float32.
class WidenedStore final : public ps::RowStore {
 public:
  WidenedStore(std::shared_ptr<RowStore> narrow)
      : RowStore(Widened(narrow->schema())), narrow_(std::move(narrow)) {}

  // Each narrow row is first read into the start of the buffer for its float32 row.
  absl::Status Read(absl::Span<ps::RowRef> rows) override {
    LARDER_RETURN_IF_ERROR(narrow_->Read(rows));
    LARDER_ASSIGN_OR_RETURN(const Tensor wide, Collect(narrow_->schema(), rows, DType::kFloat32));
    for (size_t i = 0; i < rows.size(); ++i)
      std::memcpy(rows[i].data, RowOf(wide, i), schema().row_size());
    return absl::OkStatus();
  }

  bool reads_wait() const override { return narrow_->reads_wait(); }
  absl::Status CheckUnchanged() const override { return narrow_->CheckUnchanged(); }
  const void* origin() const override { return narrow_->origin(); }

 private:
  static ps::TableSchema Widened(ps::TableSchema schema) {
    schema.type = DType::kFloat32;
    return schema;
  }

  const std::shared_ptr<RowStore> narrow_;
};

absl::Status SetPaddingRows(const std::map<std::string, int64_t>& rows,
                            std::vector<BaseTable>& tables) {
  for (const auto& [name, row] : rows) {
    const auto table = std::ranges::find(tables, name, &BaseTable::name);
    if (table == tables.end() || !table->trains || !table->rows->schema().Admits(row)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "padding row ", row, " of '", name, "' is no row of a table that trains sparsely"));
    }
    table->padding_row = row;
  }
  return absl::OkStatus();
}

absl::Status FindPaddingRows(std::vector<BaseTable>& tables) {
  std::vector<std::string> ambiguities;
  // --padding_rows replaces the search for all tables, so the suggested value must also list the
  // rows that are not in doubt.
  std::vector<std::string> flag;
  for (BaseTable& table : tables) {
    if (!table.trains || table.rows->schema().keyed) continue;
    // The substitute row for unknown ids is meant to train, so it is not padding even if it is
    // zero.
    const ps::UnknownIds unknown = table.bound.unknown_ids();
    std::optional<int64_t> substitute_id;
    if (unknown.action == ps::UnknownIds::Action::kRow) substitute_id = unknown.substitute_id;
    LARDER_ASSIGN_OR_RETURN(const std::vector<int64_t> rows,
                            FindPaddingCandidates(*table.rows, substitute_id));
    if (rows.empty()) continue;
    table.padding_row = rows.front();
    flag.push_back(absl::StrCat(table.name, "=", rows.front()));
    if (rows.size() > 1)
      ambiguities.push_back(
          absl::StrCat("rows ", absl::StrJoin(rows, ", "), " of table '", table.name, "'"));
  }
  if (ambiguities.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      absl::StrJoin(ambiguities, " and "),
      " are zero, and the file does not say which is padding; ",
      "name each table's padding row, as in --padding_rows=", absl::StrJoin(flag, ","),
      ", and leave out a table that has none (--padding_rows=none if no table has one)"));
}

absl::Status CheckDenseWeightsHaveNoSettings(const SourceModel& source,
                                             const graph::TrainingPorts& ports,
                                             const program::Program& stored,
                                             const ModelConfig& config) {
  for (const graph::TrainingPorts::Dense& weight : ports.dense()) {
    const std::string& name = source.OriginOf(weight.name());
    if (config.Find(name) == nullptr ||
        std::ranges::count(stored.tables(), name, &program::Table::name) > 0) {
      continue;
    }
    return absl::InvalidArgumentError(absl::StrCat(
        "table '", name, "' is read whole, so it trains as a dense weight, which takes no ",
        "settings; remove it from the config"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<BaseTable>> OpenBaseTables(
    const SourceModel& source, const graph::TrainingPrograms& programs, TableBinding& binding,
    const std::optional<std::map<std::string, int64_t>>& padding_rows) {
  // The config and the store know each table by the name and type that it has in the original file.
  program::Program stored;
  for (const program::Table& table : programs.step.tables()) {
    program::Table& original = *stored.add_tables() = table;
    original.set_name(source.OriginOf(table.name()));
    original.set_type(static_cast<uint32_t>(source.model().weights.at(table.name()).type));
  }
  LARDER_RETURN_IF_ERROR(
      CheckDenseWeightsHaveNoSettings(source, programs.ports, stored, binding.config()));
  LARDER_ASSIGN_OR_RETURN(const std::vector<BoundTable> bound, binding.Bind(stored));
  std::vector<BaseTable> bases;
  for (const program::Table& table : programs.step.tables()) {
    const BoundTable& rows = bound[bases.size()];
    const bool trains = std::ranges::count(programs.ports.rows(), table.name(),
                                           &graph::TrainingPorts::Rows::table) > 0;
    BaseTable& base = bases.emplace_back(table.name(), rows, trains, rows.rows);
    if (trains && base.stored_type() != DType::kFloat32)
      base.rows = std::make_shared<WidenedStore>(base.rows);
  }
  LARDER_RETURN_IF_ERROR(padding_rows.has_value() ? SetPaddingRows(*padding_rows, bases)
                                                  : FindPaddingRows(bases));
  return bases;
}

absl::Status ScanRows(ps::RowStore& table, DType type, ps::RowStore::Visit visit) {
  std::vector<ps::RowRef> refs;
  return table.Scan([&](absl::Span<const ps::RowRef> block) -> absl::Status {
    if (block.empty()) return absl::OkStatus();
    LARDER_ASSIGN_OR_RETURN(const Tensor rows, Collect(table.schema(), block, type));
    refs.assign(block.begin(), block.end());
    for (size_t i = 0; i < refs.size(); ++i) refs[i].data = RowOf(rows, i);
    return visit(refs);
  });
}

WeightStream StreamOfRows(std::shared_ptr<ps::RowStore> table, DType type) {
  return [table = std::move(table), type](ByteSink sink) {
    return ScanRows(*table, type, [&](absl::Span<const ps::RowRef> block) {
      return sink({reinterpret_cast<const char*>(block[0].data),
                   block.size() * table->schema().width * SizeOf(type)});
    });
  };
}

}  // namespace larder::train
