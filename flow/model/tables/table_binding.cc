#include "flow/model/tables/table_binding.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "flow/model/config/find_config.h"
#include "flow/model/config/stand_ins.h"
#include "flow/model/config/store_uri.h"

namespace larder {
namespace {

bool CouldBeTable(const graph::Weight& weight) {
  return weight.shape.size() == 2 &&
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
  const bool fits = stored.type == weight.type && stored.width == weight.shape[1] &&
                    stored.state_width == 0 &&
                    (table.IsPlaceholder() || (!stored.keyed && stored.rows == weight.shape[0]));
  if (!fits) {
    const ps::TableSchema wanted = {table.name, weight.shape[0], weight.shape[1], weight.type};
    return absl::FailedPreconditionError(absl::StrCat(
        "it has table ", stored.ToString(), ", and the model needs ",
        table.IsPlaceholder() ? "the width and type of its placeholder " : "", wanted.ToString()));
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

}  // namespace

absl::StatusOr<ModelConfig> ConfigFor(const File& model, const LoadOptions& options) {
  if (options.config.has_value()) {
    LARDER_RETURN_IF_ERROR(Annotate(options.config->Validate(), "the config"));
    return *options.config;
  }
  if (!options.config_path.empty()) return ReadModelConfig(options.config_path);
  return FindModelConfig(model);
}

TableBinding::TableBinding(const Engine& engine, const graph::OnnxModel& model,
                           const LoadOptions& options, ModelConfig config)
    : engine_(engine),
      config_(std::move(config)),
      has_placeholders_(std::ranges::any_of(config_.tables, &TableConfig::IsPlaceholder)),
      place_(config_.place),
      ownership_(model, engine.options(), options) {
  if (engine.options().store != nullptr) place_.store = engine.options().store->uri();
  if (!options.store_namespace.empty()) place_.store_namespace = options.store_namespace;
  if (options.generation != 0) place_.generation = options.generation;
  for (const auto& [name, tensor] : options.weights) supplied_.push_back(name);
}

absl::StatusOr<std::unique_ptr<TableBinding>> TableBinding::Create(
    const Engine& engine, const graph::OnnxModel& model, const LoadOptions& options,
    std::vector<ps::GenerationId> preferred) {
  LARDER_ASSIGN_OR_RETURN(ModelConfig config, ConfigFor(*model.files.front(), options));
  std::unique_ptr<TableBinding> binding(
      new TableBinding(engine, model, options, std::move(config)));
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
  const auto& weights = ownership_.weights().weights;
  for (const TableConfig& table : config_.tables) {
    const auto weight = weights.find(table.name);
    if (weight != weights.end() && CouldBeTable(weight->second)) continue;
    std::vector<std::string> names;
    for (const auto& [name, each] : weights) {
      if (CouldBeTable(each) && names.size() <= kNamesShown)
        names.push_back(names.size() < kNamesShown ? name : "...");
    }
    return RefuseTable(
        table, absl::StrCat("is not among the model's matrices (", absl::StrJoin(names, ", "),
                            "); note that exporters merge stand-ins with equal values"));
  }
  return absl::OkStatus();
}

absl::Status TableBinding::CheckConfiguredTables(const program::Program& program) const {
  for (const TableConfig& table : config_.tables) {
    const auto found = std::ranges::find(program.tables(), table.name, &program::Table::name);
    if (found == program.tables().end()) return RefuseTable(table, "is never looked up by rows");
    const bool needs_cache = table.IsPlaceholder() || NamesPlace(table) ||
                             table.unknown_ids != TableConfig::UnknownIds::kError;
    if (needs_cache && !IsStorable(*found)) {
      return RefuseTable(table, absl::StrCat("can have no alias, store or substitute, because ",
                                             found->read_whole_by(), " reads all of it"));
    }
  }
  return absl::OkStatus();
}

absl::Status TableBinding::AssignOrigin(const TableConfig& table) {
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
  origin->tables.push_back(table.StoredName());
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
      return CheckFit(table.config, ownership_.weights().weights.at(table.config.name),
                      table.rows->schema());
    };
    for (BoundTable& table : stored_) {
      if (table.origin == i)
        LARDER_RETURN_IF_ERROR(Annotate(open(table), origin.Describe(origin.generation)));
    }
  }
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
    weight->second = {.type = schema.type, .shape = {rows, schema.width}};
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
  const auto config_of = [&](const program::Table& table) {
    const TableConfig* given = config_.Find(table.name());
    return given != nullptr ? *given : TableConfig{.name = table.name()};
  };
  if (!has_placeholders_) {
    for (const program::Table& table : program.tables()) {
      if (IsStorable(table)) LARDER_RETURN_IF_ERROR(AssignOrigin(config_of(table)));
    }
    LARDER_RETURN_IF_ERROR(ChooseGenerations());
  }
  std::vector<BoundTable> bound;
  for (const program::Table& table : program.tables()) {
    const auto stored = std::ranges::find_if(
        stored_, [&](const BoundTable& each) { return each.config.name == table.name(); });
    BoundTable& next =
        bound.emplace_back(stored != stored_.end() ? *stored : BoundTable{config_of(table)});
    next.read_whole = !IsStorable(table);
    if (next.rows == nullptr) {
      LARDER_ASSIGN_OR_RETURN(
          next.rows, OpenOwnTable(table, ownership_.weights(), engine_.options().direct_io));
    }
    LARDER_RETURN_IF_ERROR(next.CheckSubstitute(*next.rows));
  }
  stored_.clear();  // Otherwise the first generations' stores would never close.
  return bound;
}

}  // namespace larder
