#include "flow/model/train/plan.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/graph/import/quantized_tables.h"
#include "flow/graph/onnx/is_one_of.h"
#include "flow/model/compile/cached_compile.h"
#include "flow/model/tables/bound_table.h"
#include "flow/model/tables/gathered_weights.h"
#include "flow/model/tables/ownership.h"
#include "flow/model/train/cached_training.h"
#include "flow/model/train/identity.h"
#include "flow/model/train/objective.h"
#include "flow/model/train/weights/parameters.h"
#include "flow/model/train/weights/selection.h"
#include "flow/model/train/weights/ties.h"
#include "flow/program/program_signature.h"

namespace larder::train {
namespace {

// Updates the weights' reports from the compiled programs: whether a weight is a table, and why it
// stays frozen if it was chosen but got no gradient.
void Reconcile(absl::Span<const BaseTable> tables, const graph::TrainingPrograms& programs,
               std::vector<WeightReport>& weights) {
  std::map<std::string_view, const BaseTable*> tables_by_name;
  std::set<std::string_view> trained;
  std::set<std::string_view> guarded;
  for (const BaseTable& table : tables) {
    tables_by_name.emplace(table.name, &table);
    if (table.trains) trained.insert(table.name);
  }
  std::set<std::string_view> statistics;
  for (const auto& dense : programs.ports.dense())
    (dense.is_statistic() ? statistics : trained).insert(dense.name());
  for (const program::Guard& guard : programs.step.guards()) guarded.insert(guard.weight());
  for (WeightReport& weight : weights) {
    if (const auto found = tables_by_name.find(weight.name); found != tables_by_name.end()) {
      const BaseTable& table = *found->second;
      weight.sparse = !table.bound.read_whole;
      weight.padding_row = table.padding_row;
      weight.shape = {table.rows->schema().rows, table.rows->schema().width};
      weight.alias = table.bound.PlaceholderAlias();
    }
    if (statistics.contains(weight.name))
      weight.frozen_because = "a running statistic, which follows the batches";
    if (!weight.trains() || trained.contains(weight.name)) continue;
    weight.frozen_because = guarded.contains(weight.name) ? "its value steers compilation"
                                                          : "it does not affect the score";
  }
}

absl::Status CheckChoiceHolds(const std::vector<WeightReport>& weights,
                              const std::set<std::string>& named) {
  for (const WeightReport& weight : weights) {
    if (weight.trains() || !named.contains(weight.name)) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("weight '", weight.name, "' cannot be trained: ", weight.frozen_because));
  }
  if (std::ranges::any_of(weights, &WeightReport::trains)) return absl::OkStatus();
  return absl::InvalidArgumentError("there is no weight to train");
}

// Returns nullopt if the padding rows are to be found by reading the tables.
std::optional<std::map<std::string, int64_t>> PaddingRowsOf(const TrainerOptions& options) {
  if (options.padding_rows.has_value() || options.resumed_weights.empty())
    return options.padding_rows;
  std::map<std::string, int64_t> rows;
  for (const WeightReport& weight : options.resumed_weights) {
    if (weight.padding_row.has_value()) rows[weight.name] = *weight.padding_row;
  }
  return rows;
}

Signature SignatureOf(const graph::TrainingPrograms& programs,
                      const std::vector<std::string>& keyed_tables) {
  Signature signature = program::SignatureOf(programs.forward);
  signature.inputs.resize(signature.inputs.size() - graph::kTaskInputs -
                          programs.ports.dense_size());
  signature.outputs.resize(1);
  MarkKeyInputs(programs.forward, keyed_tables, signature);
  return signature;
}

absl::StatusOr<graph::TrainingPrograms> Compile(const Engine& engine, const SourceModel& source,
                                                const TableBinding& binding,
                                                const std::vector<WeightReport>& weights,
                                                const TrainerOptions& options, LoadReport& report) {
  graph::WeightNames trainable;
  for (const WeightReport& weight : weights) {
    if (weight.trains()) trainable.insert(weight.name);
  }
  graph::OnnxModel model = source.model();
  binding.ShapePlaceholders(model);
  // Only the compiler for scoring finds out whether the graph uses a keyed table's size.
  if (const std::vector<std::string> keyed = binding.KeyedTables(); !keyed.empty()) {
    LoadReport unwanted;
    LARDER_RETURN_IF_ERROR(CachedCompile(engine, model, options.load, unwanted, keyed).status());
  }
  return CachedCompileTraining(engine, model, options.AllTasks(), trainable, options.load, report);
}

absl::Status CheckIsNotQuantized(graph::OnnxModel model) {
  graph::PackQuantizedTables(model);
  for (const std::string& name : FindGatheredWeights(model)) {
    if (model.weights.at(name).quantized != nullptr) return RefuseQuantizedTable(name);
  }
  // Codes that are dequantised in other ways, and quantised layers, would silently stay as they
  // are.
  for (const graph::OnnxNode& node : model.graph.nodes) {
    if (absl::StrContainsIgnoreCase(node.op, "quantize") ||
        graph::IsOneOf(node, {"MatMulInteger", "com.microsoft.MatMulNBits"})) {
      return absl::UnimplementedError(absl::StrCat(
          node.Label(), " has no gradient; train the float model, and quantise the result"));
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::set<std::string> TrainingPlan::ChangingWeights() const {
  std::set<std::string> names;
  for (const auto& dense : programs.ports.dense()) names.insert(dense.name());
  for (const BaseTable& table : tables) {
    if (table.trains || table.is_in_store()) names.insert(table.name);
  }
  return names;
}

absl::StatusOr<std::pair<TrainingPlan, Publisher>> MakeTrainingPlan(const Engine& engine,
                                                                    SourceModel& source,
                                                                    const TrainerOptions& options,
                                                                    LoadReport& report) {
  LARDER_RETURN_IF_ERROR(CheckIsNotQuantized(source.original()));
  LARDER_ASSIGN_OR_RETURN(
      const std::unique_ptr<TableBinding> binding,
      TableBinding::Create(engine, source.original(),
                           Ownership(source.original(), engine.options(), options.load),
                           options.load, options.resumed_generations));
  LARDER_ASSIGN_OR_RETURN(std::vector<WeightReport> weights,
                          FindParameters(source, binding->config(), options.resumed_weights));
  LARDER_ASSIGN_OR_RETURN(const std::set<std::string> named, Select(options.trainable, weights));
  for (WeightReport& weight : weights) {
    if (!source.stored().contains(weight.name)) weight.frozen_because = "a constant inside a node";
  }
  LARDER_ASSIGN_OR_RETURN(graph::TrainingPrograms programs,
                          Compile(engine, source, *binding, weights, options, report));
  Signature signature = SignatureOf(programs, binding->KeyedTables());
  for (const graph::OptionalInput& optional : source.original().optional_inputs)
    signature.optional_inputs.push_back(optional.spec);
  LARDER_ASSIGN_OR_RETURN(std::vector<BaseTable> tables,
                          OpenBaseTables(source, programs, *binding, PaddingRowsOf(options)));
  Reconcile(tables, programs, weights);
  LARDER_RETURN_IF_ERROR(CheckChoiceHolds(weights, named));
  if (options.resumed_weights.empty())
    LARDER_RETURN_IF_ERROR(CheckTiesHold(source, weights, named));
  LARDER_ASSIGN_OR_RETURN(Publisher publisher,
                          Publisher::Create(engine, *binding, tables, weights, options));
  LARDER_ASSIGN_OR_RETURN(std::string identity,
                          IdentityOf(source.original(), engine, options.load, *binding));
  std::vector<TaskReport> tasks = ReportTasks(options.AllTasks(), programs.ports);
  const bool mixes_rows = programs.ports.uses_batch_statistics() || !signature.splittable_rows;
  return std::pair(
      TrainingPlan{std::move(tasks), mixes_rows, std::move(weights), std::move(programs),
                   std::move(tables), std::move(signature), std::move(identity)},
      std::move(publisher));
}

}  // namespace larder::train
