#include "flow/model/tables/table_binding.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "flow/model/config/find_config.h"
#include "flow/model/config/stand_ins.h"
#include "flow/model/config/store_uri.h"
#include "flow/model/tables/gathered_weights.h"
#include "flow/program/program_signature.h"
#include "ps/store/converted_store.h"

namespace larder {
namespace {

bool CouldBeStandIn(const graph::Weight& weight) {
  return weight.shape.size() == 2 && weight.quantized == nullptr &&
         (weight.type == DType::kFloat32 || weight.type == DType::kFloat16);
}

bool NamesPlace(const TableConfig& table) { return table.place != StorePlace(); }

std::string NamespaceOr(const std::string& store_namespace) {
  return store_namespace.empty() ? ps::kDefaultNamespace : store_namespace;
}

// A generation number in the config refers to the config's own store and namespace. Fails if the
// options replace either of those while such a number still applies.
absl::Status CheckNumbersStillApply(const ModelConfig& config, const StorePlace& used,
                                    bool replaced) {
  const bool other_store =
      !config.place.store.empty() && !IsSameStore(config.place.store, used.store);
  const bool other_namespace =
      (!config.place.store.empty() || !config.place.store_namespace.empty()) &&
      NamespaceOr(config.place.store_namespace) != NamespaceOr(used.store_namespace);
  const auto has_moved = [&](const TableConfig& table) {
    return table.place.generation != 0 &&
           ((other_store && table.place.store.empty()) ||
            (other_namespace && table.place.store_namespace.empty()));
  };
  if (std::ranges::none_of(config.tables, has_moved) &&
      (config.place.generation == 0 || replaced || !(other_store || other_namespace))) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      "the config names a generation of another store or namespace than the one in use");
}

// A stored table must fit the weight that it replaces, and be of the kind that the config expects.
absl::Status CheckFit(const TableConfig& table, const graph::Weight& weight,
                      const ps::TableSchema& stored) {
  const ps::TableSchema wanted = SchemaOf(table.name, weight);
  const bool fits =
      table.IsPlaceholder()
          ? stored.type.can_pool() && stored.width == wanted.width && stored.state_width == 0
          : CanConvert(wanted, stored);
  if (!fits) {
    return absl::FailedPreconditionError(
        absl::StrCat("it has table ", stored.ToString(), ", and the model needs ",
                     table.IsPlaceholder() ? "floats with the width of its placeholder " : "",
                     wanted.ToString()));
  }
  const bool expects_dense =
      table.ids == TableConfig::Ids::kDense || table.wrap_negative_ids == true;
  if (stored.keyed ? !expects_dense : table.ids != TableConfig::Ids::kKeyed)
    return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("its table '", stored.name, "' is ", stored.keyed ? "keyed" : "dense",
                   ", but the config says ",
                   !stored.keyed                           ? "KEYED"
                   : table.ids == TableConfig::Ids::kDense ? "DENSE"
                                                           : "that ids wrap"));
}

// Refuses a model into which the exporter has folded the stand-in's values or row count, because
// those do not hold for the stored table.
absl::Status CheckStandInIsUnused(const graph::OnnxModel& model, const BoundTable& table) {
  const std::string& name = table.config.name;
  for (const auto find_copy : {FindTransposedCopy, FindCopiedRows}) {
    LARDER_ASSIGN_OR_RETURN(const std::string copy, find_copy(model, name));
    if (copy.empty()) continue;
    return RefuseTable(table.config,
                       absl::StrCat("is a placeholder, but the exporter copied its stand-in's ",
                                    "values into '", copy, "'"));
  }
  const int64_t rows = model.weights.at(name).shape[0];
  const ps::TableSchema& stored = table.rows->schema();
  LARDER_ASSIGN_OR_RETURN(
      const std::string node,
      FindUseOfRowCount(model, name, stored.keyed ? std::nullopt : std::optional(stored.rows)));
  if (node.empty()) return absl::OkStatus();
  return RefuseTable(
      table.config,
      absl::StrCat("is a placeholder, but ", node, " limits or compares its ids to about the ",
                   rows, " rows of its stand-in; use the stored table's size, or if that ",
                   "limit is meant, export a stand-in with fewer rows than the limit"));
}

absl::StatusOr<bool> HaveEqualRows(ps::RowStore& a, ps::RowStore& b) {
  const size_t size = a.schema().record_size();
  std::vector<std::byte> records;
  std::vector<ps::RowRef> others;
  bool equal = true;
  const absl::Status status = a.Scan([&](absl::Span<const ps::RowRef> block) {
    records.resize(block.size() * size);
    others.clear();
    for (const ps::RowRef& row : block) others.push_back({row.id, &records[others.size() * size]});
    LARDER_RETURN_IF_ERROR(b.Read(absl::MakeSpan(others)));
    for (size_t i = 0; i < block.size(); ++i)
      equal &= std::memcmp(block[i].data, others[i].data, size) == 0;
    return equal ? absl::OkStatus() : absl::CancelledError();
  });
  if (!equal) return false;
  LARDER_RETURN_IF_ERROR(status);
  return true;
}

}  // namespace

absl::StatusOr<ModelConfig> ConfigFor(const File& model, const LoadOptions& options) {
  if (options.config.has_value()) {
    LARDER_RETURN_IF_ERROR(Annotate(options.config->Validate(), "the config"));
    return *options.config;
  }
  if (!options.config_path.empty()) return ReadModelConfig(options.config_path);
  return FindModelConfig(model);
}

TableBinding::TableBinding(const Engine& engine, const graph::OnnxModel& model, Ownership ownership,
                           const LoadOptions& options, ModelConfig config)
    : engine_(engine),
      config_(std::move(config)),
      has_placeholders_(std::ranges::any_of(config_.tables, &TableConfig::IsPlaceholder)),
      place_(config_.place),
      weights_{.weights = model.weights, .files = model.files},
      ownership_(std::move(ownership)) {
  if (engine.options().store != nullptr) place_.store = engine.options().store->uri();
  if (!options.store_namespace.empty()) place_.store_namespace = options.store_namespace;
  if (options.generation != 0) place_.generation = options.generation;
  for (const auto& [name, tensor] : options.weights) supplied_.push_back(name);
  if (!has_placeholders_ && !place_.store.empty()) unstored_ = FindGatheredWeights(model);
  for (const std::string& name : supplied_) unstored_.erase(name);
}

absl::StatusOr<std::unique_ptr<TableBinding>> TableBinding::Create(
    const Engine& engine, const graph::OnnxModel& model, Ownership ownership,
    const LoadOptions& options, std::vector<ps::GenerationId> preferred) {
  LARDER_ASSIGN_OR_RETURN(ModelConfig config, ConfigFor(*model.files.front(), options));
  std::unique_ptr<TableBinding> binding(
      new TableBinding(engine, model, std::move(ownership), options, std::move(config)));
  binding->preferred_ = std::move(preferred);
  LARDER_RETURN_IF_ERROR(
      CheckNumbersStillApply(binding->config_, binding->place_, options.generation != 0));
  LARDER_RETURN_IF_ERROR(binding->CheckConfiguredNames());
  if (!binding->has_placeholders_) return binding;
  for (const TableConfig& table : binding->config_.tables) {
    if (table.IsPlaceholder() || NamesPlace(table))
      LARDER_RETURN_IF_ERROR(binding->AssignOrigin(table));
  }
  LARDER_RETURN_IF_ERROR(binding->ChooseGenerations());
  for (const BoundTable& table : binding->stored_) {
    if (table.config.IsPlaceholder()) LARDER_RETURN_IF_ERROR(CheckStandInIsUnused(model, table));
  }
  return binding;
}

absl::Status TableBinding::CheckConfiguredNames() const {
  constexpr size_t kNamesShown = 12;
  const auto& weights = weights_.weights;
  for (const TableConfig& table : config_.tables) {
    const auto weight = weights.find(table.name);
    if (weight != weights.end() && !weight->second.shape.empty()) {
      if (!table.IsPlaceholder() || CouldBeStandIn(weight->second)) continue;
      return RefuseTable(table, "is a placeholder, so it must be a float32 or float16 matrix");
    }
    std::vector<std::string> names;
    for (const auto& [name, each] : weights) {
      if (each.shape.size() == 2 && IsFloatingPoint(each.type) && names.size() <= kNamesShown)
        names.push_back(names.size() < kNamesShown ? name : "...");
    }
    return RefuseTable(
        table, absl::StrCat("is not among the model's matrices (", absl::StrJoin(names, ", "),
                            "); note that exporters merge stand-ins with equal values"));
  }
  return absl::OkStatus();
}

absl::Status TableBinding::CheckConfiguredTables(const program::Program& program) const {
  const std::vector<std::string> keyed = KeyedTables();
  for (const TableConfig& table : config_.tables) {
    const auto found = std::ranges::find(program.tables(), table.name, &program::Table::name);
    if (found == program.tables().end()) return RefuseTable(table, "is never looked up by rows");
    const bool has_substitute = table.unknown_ids != TableConfig::UnknownIds::kError;
    if ((has_substitute || std::ranges::count(keyed, table.name) > 0) &&
        !found->multiplied_by().empty()) {
      return RefuseTable(table, absl::StrCat("can have no keys or substitute, because ",
                                             found->multiplied_by(), " reads all of it"));
    }
    if ((table.IsPlaceholder() || NamesPlace(table) || has_substitute) && !IsStorable(*found)) {
      return RefuseTable(table, absl::StrCat("can have no alias, store or substitute, because ",
                                             found->read_whole_by(), " reads all of it"));
    }
  }
  return absl::OkStatus();
}

absl::Status TableBinding::AssignOrigin(const TableConfig& table, bool required) {
  if (std::ranges::count(supplied_, table.name) > 0) {
    return table.IsPlaceholder()
               ? RefuseTable(table, "is a placeholder, but its values were supplied")
               : absl::OkStatus();
  }
  const std::string& uri = table.place.store.empty() ? place_.store : table.place.store;
  if (uri.empty()) {
    if (!table.IsPlaceholder() && !NamesPlace(table)) return absl::OkStatus();
    return RefuseTable(table, "needs a store, and none is named");
  }
  const std::string store_namespace = NamespaceOr(
      table.place.store_namespace.empty() ? place_.store_namespace : table.place.store_namespace);
  LARDER_RETURN_IF_ERROR(ps::ValidateNamespace(store_namespace));
  const bool is_models_place = (place_.store.empty() || IsSameStore(uri, place_.store)) &&
                               store_namespace == NamespaceOr(place_.store_namespace);
  const int64_t named = table.place.generation != 0 ? table.place.generation
                        : is_models_place           ? place_.generation
                                                    : 0;
  auto origin = std::ranges::find_if(origins_, [&](const RowOrigin& each) {
    return IsSameStore(each.store->uri(), uri) && each.store_namespace == store_namespace &&
           each.named == named;
  });
  if (origin == origins_.end()) {
    LARDER_ASSIGN_OR_RETURN(std::shared_ptr<const ps::Store> store, engine_.OpenStore(uri));
    origin = origins_.insert(origin, {.store = std::move(store),
                                      .store_namespace = store_namespace,
                                      .named = named,
                                      .preferred = preferred_,
                                      .own_rows_only = config_.own_rows_only,
                                      .warn = engine_.options().warn});
  }
  if (required) origin->tables.push_back(table.StoredName());
  origin->has_own_tables |= !table.IsPlaceholder();
  stored_.push_back({.config = table, .origin = static_cast<int>(origin - origins_.begin())});
  return absl::OkStatus();
}

absl::Status TableBinding::ChooseGenerations() {
  if (place_.store.empty() && origins_.empty() && place_ != StorePlace())
    return absl::InvalidArgumentError("a generation or a namespace is named, but no store");
  const int64_t takers = std::ranges::count(origins_, place_.generation, &RowOrigin::named);
  if (place_.generation != 0 && !origins_.empty() &&
      (takers == 0 || (takers > 1 && place_.store.empty()))) {
    return absl::InvalidArgumentError(absl::StrCat(
        "generation ", place_.generation, " is named, but the tables have places of their own"));
  }
  for (RowOrigin& origin : origins_) {
    LARDER_ASSIGN_OR_RETURN(origin.generation, origin.Choose(ownership_));
  }
  // Only a table that is not required can be missing, unless the generation was named.
  std::erase_if(stored_, [&](const BoundTable& table) {
    const RowOrigin& origin = origins_[table.origin];
    return std::ranges::count(origin.tables, table.config.StoredName()) == 0 &&
           !origin.generation.spec.PositionOf(table.config.StoredName()).has_value();
  });
  for (const BoundTable& table : stored_) unstored_.erase(table.config.name);
  return OpenStoredTables();
}

absl::Status TableBinding::OpenStoredTables() {
  for (int i = 0; i < std::ssize(origins_); ++i) {
    const RowOrigin& origin = origins_[i];
    LARDER_ASSIGN_OR_RETURN(const auto tables, origin.store->OpenTables(origin.generation));
    const auto open = [&](BoundTable& table) -> absl::Status {
      LARDER_ASSIGN_OR_RETURN(const size_t position,
                              PositionOf(table.config.StoredName(), origin.generation));
      table.rows = tables[position];
      return CheckFit(table.config, weights_.weights.at(table.config.name), table.rows->schema());
    };
    for (BoundTable& table : stored_) {
      if (table.origin == i)
        LARDER_RETURN_IF_ERROR(Annotate(open(table), origin.Describe(origin.generation)));
    }
    for (size_t position = 0; position < tables.size(); ++position) {
      LARDER_RETURN_IF_ERROR(Annotate(
          CheckFileIsCurrent(origin.generation.spec.tables[position].name, *tables[position]),
          origin.Describe(origin.generation)));
    }
  }
  return absl::OkStatus();
}

absl::Status TableBinding::CheckFileIsCurrent(const std::string& name, ps::RowStore& stored) const {
  if (!unstored_.contains(name)) return absl::OkStatus();
  LARDER_ASSIGN_OR_RETURN(const std::shared_ptr<ps::RowStore> own,
                          OpenOwnTable(name, weights_, /*direct_io=*/false));
  if (!CanConvert(own->schema(), stored.schema())) return absl::OkStatus();
  LARDER_ASSIGN_OR_RETURN(const bool equal,
                          HaveEqualRows(stored, *ps::ConvertRows(own, stored.schema().type)));
  if (equal) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "it has updated rows of table '", name, "', which is read whole from the model's file here; ",
      "updates reach such a table only in scoring, and if it is also multiplied, only in float32, ",
      "on one device and with no fallback"));
}

TableConfig TableBinding::ConfigOf(const std::string& table) const {
  const TableConfig* given = config_.Find(table);
  return given != nullptr ? *given : TableConfig{.name = table};
}

absl::Status TableBinding::FindStoredTables(const program::Program& program) {
  for (const program::Table& table : program.tables()) {
    if (!IsStorable(table)) continue;
    // Earlier releases did not import a table that is multiplied, indirect or quantised.
    const bool may_be_missing = !table.multiplied_by().empty() || table.indirect() ||
                                weights_.weights.at(table.name()).quantized != nullptr;
    const TableConfig config = ConfigOf(table.name());
    LARDER_RETURN_IF_ERROR(
        AssignOrigin(config, /*required=*/!may_be_missing || NamesPlace(config)));
  }
  const bool has_stored_tables = !origins_.empty();
  if (!has_stored_tables && !unstored_.empty()) {
    // If the model has a generation in the store all the same, that must be watched for updates
    // that the model would ignore.
    LARDER_RETURN_IF_ERROR(AssignOrigin({.name = *unstored_.begin()}, /*required=*/false));
    stored_.clear();
  }
  const absl::Status status = ChooseGenerations();
  const auto is_needed = [&](const RowOrigin& origin) {
    return !origin.tables.empty() || (has_stored_tables && origin.named != 0);
  };
  if (!absl::IsNotFound(status) || std::ranges::any_of(origins_, is_needed)) return status;
  if (has_stored_tables)
    engine_.Warn(absl::StrCat("the tables come from the model's file: ", status.message()));
  origins_.clear();
  stored_.clear();
  return absl::OkStatus();
}

void TableBinding::ShapePlaceholders(graph::OnnxModel& model) const {
  for (const BoundTable& table : stored_) {
    const auto weight = model.weights.find(table.config.name);
    if (!table.config.IsPlaceholder() || weight == model.weights.end()) continue;
    const ps::TableSchema& schema = table.rows->schema();
    // A keyed table's size affects only the placement of tables on devices. Rounding the size keeps
    // the compile key the same as the table grows.
    const int64_t rows =
        schema.keyed ? static_cast<int64_t>(std::bit_ceil<uint64_t>(schema.rows + 2)) : schema.rows;
    weight->second = {.type = weight->second.type, .shape = {rows, schema.width}};
  }
}

std::vector<std::string> TableBinding::KeyedTables() const {
  std::vector<std::string> names;
  for (const BoundTable& table : stored_) {
    if (table.rows->schema().keyed) names.push_back(table.config.name);
  }
  return names;
}

absl::StatusOr<std::vector<BoundTable>> TableBinding::Bind(const program::Program& program) {
  LARDER_RETURN_IF_ERROR(CheckConfiguredTables(program));
  if (!has_placeholders_) LARDER_RETURN_IF_ERROR(FindStoredTables(program));
  std::vector<BoundTable> bound;
  for (const program::Table& table : program.tables()) {
    const auto stored = std::ranges::find_if(
        stored_, [&](const BoundTable& each) { return each.config.name == table.name(); });
    BoundTable& next =
        bound.emplace_back(stored != stored_.end() ? *stored : BoundTable{ConfigOf(table.name())});
    next.read_whole = !program::WholeReaderOf(table).empty();
    if (next.rows == nullptr) {
      LARDER_ASSIGN_OR_RETURN(next.rows,
                              OpenOwnTable(table.name(), weights_, engine_.options().direct_io));
    }
    // A product reads the rows in place, as float32.
    if (!table.multiplied_by().empty() && next.rows->schema().type != DType::kFloat32) {
      return absl::FailedPreconditionError(absl::StrCat(
          "the store has table ", next.rows->schema().ToString(), ", but ", table.multiplied_by(),
          " multiplies by all of it, which needs float32 rows"));
    }
    LARDER_RETURN_IF_ERROR(next.CheckSubstitute(*next.rows));
  }
  stored_.clear();  // Otherwise the first generations' stores would never close.
  return bound;
}

}  // namespace larder
