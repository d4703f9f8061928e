#include "flow/model/tables/bound_table.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/model/tables/quantized_store.h"
#include "ps/store/file_store.h"
#include "ps/store/memory_store.h"

namespace larder {

ps::TableSchema SchemaOf(const std::string& name, const graph::Weight& weight) {
  const Shape& shape = weight.shape;
  return {name, shape[0],
          std::accumulate(shape.begin() + 1, shape.end(), int64_t{1}, std::multiplies()),
          weight.quantized != nullptr ? RowFormat(weight.quantized->format) : weight.type};
}

absl::StatusOr<std::shared_ptr<ps::RowStore>> OpenOwnTable(const std::string& name,
                                                           const graph::OnnxModel& model,
                                                           bool direct_io) {
  const auto found = model.weights.find(name);
  if (found == model.weights.end() || found->second.shape.empty())
    return absl::NotFoundError(absl::StrCat("the model uses no table named '", name, "'"));
  const graph::Weight& weight = found->second;
  const ps::TableSchema schema = SchemaOf(name, weight);
  if (weight.quantized != nullptr) return OpenQuantizedStore(schema, *weight.quantized, direct_io);
  if (weight.file == nullptr)
    return ps::OpenMemoryStore(schema, {weight.bytes, weight.bytes->data()});
  return ps::OpenFileStore(schema, weight.file, weight.offset, {.direct_io = direct_io});
}

bool CanConvert(const ps::TableSchema& own, const ps::TableSchema& stored) {
  return !stored.keyed && stored.state_width == 0 && stored.rows == own.rows &&
         stored.width == own.width && stored.type.value_type() == own.type.value_type();
}

absl::StatusOr<size_t> PositionOf(const std::string& table, const ps::Generation& generation) {
  if (const auto position = generation.spec.PositionOf(table)) return *position;
  return absl::FailedPreconditionError(absl::StrCat("it has no table '", table, "'"));
}

absl::Status RefuseTable(const TableConfig& table, std::string_view cause) {
  return absl::InvalidArgumentError(
      absl::StrCat("the config's table '", absl::Utf8SafeCHexEscape(table.name), "' ", cause));
}

void MarkKeyInputs(const program::Program& program, absl::Span<const std::string> keyed_tables,
                   Signature& signature) {
  for (TensorSpec& input : signature.inputs) {
    bool reaches_keyed = false;
    bool reaches_dense = false;
    for (const program::Table& table : program.tables()) {
      if (std::ranges::count(table.id_inputs(), input.name) == 0) continue;
      (std::ranges::count(keyed_tables, table.name()) > 0 ? reaches_keyed : reaches_dense) = true;
    }
    input.holds_keys = input.type == DType::kInt64 && reaches_keyed && !reaches_dense;
  }
}

program::IdRules BoundTable::id_rules() const {
  const bool keyed = rows->schema().keyed;
  return {.wraps = !keyed && config.wrap_negative_ids.value_or(true),
          .open = keyed || config.unknown_ids != TableConfig::UnknownIds::kError};
}

ps::UnknownIds BoundTable::unknown_ids() const {
  using Action = ps::UnknownIds::Action;
  if (config.unknown_ids == TableConfig::UnknownIds::kRow)
    return {.action = Action::kRow, .substitute_id = config.substitute_id};
  if (config.unknown_ids == TableConfig::UnknownIds::kRandom)
    return {
        .action = Action::kInitialize, .seed = config.random_seed, .scale = config.random_scale};
  return {.action = config.unknown_ids == TableConfig::UnknownIds::kZeros ? Action::kZeros
                                                                          : Action::kError};
}

std::string BoundTable::DescribeIds() const {
  using Unknown = TableConfig::UnknownIds;
  return absl::StrCat(rows->schema().keyed ? "keyed" : "dense",
                      id_rules().wraps ? "; negative ids wrap" : "", "; unknown ids ",
                      config.unknown_ids == Unknown::kError    ? "are errors"
                      : config.unknown_ids == Unknown::kRandom ? "give random rows"
                      : config.unknown_ids == Unknown::kZeros
                          ? "give zeros"
                          : absl::StrCat("give row ", config.substitute_id));
}

absl::StatusOr<size_t> BoundTable::FindIn(const ps::Generation& generation) const {
  LARDER_ASSIGN_OR_RETURN(const size_t position, PositionOf(config.StoredName(), generation));
  const ps::TableSchema& found = generation.spec.tables[position];
  if (found.HasLayoutOf(rows->schema())) return position;
  return absl::FailedPreconditionError(
      absl::StrCat("it has table ", found.ToString(), ", and the model was loaded with ",
                   rows->schema().ToString(), "; load the model again"));
}

absl::Status BoundTable::CheckSubstitute(ps::RowStore& candidate) const {
  if (config.unknown_ids != TableConfig::UnknownIds::kRow) return absl::OkStatus();
  std::vector<std::byte> record(candidate.schema().record_size());
  ps::RowRef row = {config.substitute_id, record.data()};
  if (candidate.schema().Admits(row.id)) LARDER_RETURN_IF_ERROR(candidate.Read({&row, 1}));
  if (row.found) return absl::OkStatus();
  return RefuseTable(config, absl::StrCat("has no row ", row.id, " to substitute for unknown ids"));
}

}  // namespace larder
