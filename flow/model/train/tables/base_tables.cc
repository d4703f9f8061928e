#include "flow/model/train/tables/base_tables.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/concurrency/try_each.h"
#include "base/status.h"
#include "flow/model/train/tables/padding_row.h"
#include "ps/store/converted_store.h"

namespace larder::train {
namespace {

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

absl::Status FindPaddingRows(std::vector<BaseTable>& tables, ThreadPool& pool) {
  std::vector<std::vector<int64_t>> candidates(tables.size());
  LARDER_RETURN_IF_ERROR(TryEach(&pool, tables.size(), [&](size_t i) -> absl::Status {
    const BaseTable& table = tables[i];
    if (!table.trains || table.rows->schema().keyed) return absl::OkStatus();
    // The substitute row for unknown ids is meant to train, so it is not padding even if it is
    // zero.
    const ps::UnknownIds unknown = table.bound.unknown_ids();
    std::optional<int64_t> substitute_id;
    if (unknown.action == ps::UnknownIds::Action::kRow) substitute_id = unknown.substitute_id;
    LARDER_ASSIGN_OR_RETURN(candidates[i], FindPaddingCandidates(*table.rows, substitute_id));
    return absl::OkStatus();
  }));
  std::vector<std::string> ambiguities;
  // --padding_rows replaces the search for all tables, so the suggested value must also list the
  // rows that are not in doubt.
  std::vector<std::string> flag;
  for (size_t i = 0; i < tables.size(); ++i) {
    BaseTable& table = tables[i];
    const std::vector<int64_t>& rows = candidates[i];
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

absl::Status ScanInFormat(const ps::TableSchema& schema, const RecordScan& scan,
                          const RowFormat& format, ps::RowStore::Visit visit) {
  const size_t row_size = format.RowSize(schema.width);
  std::vector<float> values(schema.width);
  std::vector<std::byte> rows;
  std::vector<ps::RowRef> refs;
  return scan([&](absl::Span<const ps::RowRef> block) -> absl::Status {
    if (block.empty()) return absl::OkStatus();
    rows.resize(block.size() * row_size);
    refs.assign(block.begin(), block.end());
    for (size_t i = 0; i < refs.size(); ++i) {
      refs[i].data = rows.data() + i * row_size;
      if (format == schema.type) {
        std::copy_n(block[i].data, row_size, refs[i].data);
        continue;
      }
      DecodeRow(schema.type, block[i].data, absl::MakeSpan(values));
      if (!FitsFormat(format, values)) {
        return absl::OutOfRangeError(absl::StrCat("table '", schema.name, "': the row with the id ",
                                                  block[i].id, " has grown too large for ",
                                                  format.ToString()));
      }
      EncodeRow(format, values, refs[i].data);
    }
    return visit(refs);
  });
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
    if (trains && rows.rows->schema().type.quantization() != nullptr)
      return RefuseQuantizedTable(table.name());
    bases.emplace_back(table.name(), rows, trains,
                       trains ? ps::ConvertRows(rows.rows, DType::kFloat32) : rows.rows,
                       source.model().weights.at(table.name()).type);
  }
  LARDER_RETURN_IF_ERROR(padding_rows.has_value()
                             ? SetPaddingRows(*padding_rows, bases)
                             : FindPaddingRows(bases, binding.engine().pool()));
  return bases;
}

absl::Status RefuseQuantizedTable(std::string_view name) {
  return absl::UnimplementedError(
      absl::StrCat("table '", name, "' is quantised, and a quantised table cannot be trained; ",
                   "train the float model, and quantise the result"));
}

absl::Status ScanRows(ps::RowStore& table, const RowFormat& format, ps::RowStore::Visit visit) {
  return ScanInFormat(table.schema(), std::bind_front(&ps::RowStore::Scan, &table), format, visit);
}

WeightStream StreamOfRows(ps::TableSchema schema, RecordScan scan, DType type) {
  return [schema = std::move(schema), scan = std::move(scan), type](ByteSink sink) {
    return ScanInFormat(schema, scan, type, [&](absl::Span<const ps::RowRef> block) {
      return sink({reinterpret_cast<const char*>(block[0].data),
                   block.size() * schema.width * SizeOf(type)});
    });
  };
}

absl::StatusOr<std::vector<bool>> FindIds(ps::RowStore& table, absl::Span<const int64_t> ids) {
  constexpr size_t kBlockBytes = size_t{1} << 20;
  const size_t size = table.schema().record_size();
  const size_t step = std::min(kBlockBytes / (size + 1) + 1, ids.size());
  std::vector<std::byte> records(step * size);
  std::vector<ps::RowRef> block;
  std::vector<bool> found;
  for (; found.size() < ids.size(); block.clear()) {
    for (const int64_t id : ids.subspan(found.size(), step))
      block.push_back({id, records.data() + block.size() * size});
    LARDER_RETURN_IF_ERROR(table.Read(absl::MakeSpan(block)));
    for (const ps::RowRef& row : block) found.push_back(row.found);
  }
  return found;
}

}  // namespace larder::train
