#include "flow/model/variants.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/fallback/verify_plan.h"
#include "flow/program/program_signature.h"

namespace larder {
namespace {

constexpr int64_t kCompiledVariants = 64;

int64_t SpareCopiesOf(const graph::OnnxModel& model, const graph::Tables& tables) {
  constexpr int64_t kBytesForCopies = int64_t{256} << 20;
  int64_t dense_bytes = 1;
  for (const auto& [name, weight] : model.weights) {
    const auto table = std::ranges::find(tables, name, &program::Table::name);
    if (table == tables.end() || !IsStorable(*table))
      dense_bytes += static_cast<int64_t>(weight.size);
  }
  return kBytesForCopies / dense_bytes;
}

std::set<std::string> UnstoredIndirectTablesOf(const ModelTables& opened,
                                               const graph::Tables& tables) {
  std::set<std::string> names;
  for (const program::Table& table : tables) {
    if (table.indirect()) names.insert(table.name());
  }
  for (const GenerationReport& generation : opened.Generations()) {
    for (const std::string& name : generation.tables) names.erase(name);
  }
  return names;
}

// Applies `edit` to the one program, or to each of the plan's.
absl::Status EditPrograms(absl::FunctionRef<absl::Status(program::Program&)> edit,
                          Compiled& compiled) {
  if (!compiled.plan.has_value()) return edit(compiled.program);
  LARDER_ASSIGN_OR_RETURN(std::vector<program::Program> programs,
                          fallback::VerifyPlan(*compiled.plan));
  auto next = programs.begin();
  for (fallback::Step& step : *compiled.plan->mutable_steps()) {
    if (step.has_subgraph()) continue;
    LARDER_RETURN_IF_ERROR(edit(*next));
    step.set_program((next++)->SerializeAsString());
  }
  compiled.program = std::move(programs.front());
  return absl::OkStatus();
}

absl::Status RefuseOtherReading(const std::string& table) {
  return absl::UnimplementedError(
      absl::StrCat("for these inputs the graph reads '", table,
                   "' in another way than for those that the model was loaded for"));
}

absl::Status DropAssumptions(program::Program& program) {
  auto& requirements = *program.mutable_requirements();
  requirements.erase(std::remove_if(requirements.begin(), requirements.end(),
                                    std::mem_fn(&program::Requirement::assumed)),
                     requirements.end());
  return absl::OkStatus();
}

}  // namespace

Variants::Variants(const Engine& engine, const ModelTables& tables, const graph::OnnxModel& model,
                   const LoadOptions& options, const program::Program& usual)
    : engine_(engine),
      tables_(tables),
      model_(model),
      options_{.optimize = options.optimize, .fallback = options.fallback},
      table_list_(usual.tables()),
      unstored_(UnstoredIndirectTablesOf(tables, table_list_)),
      spare_copies_(SpareCopiesOf(model, table_list_)),
      compiled_(kCompiledVariants),
      ready_(std::clamp<int64_t>(spare_copies_, 2, 16)) {}

absl::StatusOr<std::shared_ptr<const Compiled>> Variants::Compile(const InputForm& form) {
  const std::string key = KeyOf(form);
  const auto build = [&]() -> absl::StatusOr<FunctionCache<Outcome>::Built> {
    auto outcome = std::make_shared<const Outcome>(CompileUncached(form));
    // Only lasting failures are cached. Any other failure may be gone by the next call.
    if (!outcome->ok() && !absl::IsInvalidArgument(outcome->status()) &&
        !absl::IsUnimplemented(outcome->status())) {
      return outcome->status();
    }
    return FunctionCache<Outcome>::Built{std::move(outcome)};
  };
  LARDER_ASSIGN_OR_RETURN(const auto kept, compiled_.GetOrBuild({key, ""}, build));
  const Outcome& outcome = *kept.function;
  if (!outcome.ok()) return outcome.status();
  return std::shared_ptr<const Compiled>(kept.function, &*outcome);
}

absl::StatusOr<std::shared_ptr<const Runnable>> Variants::Get(const InputForm& form,
                                                              Assumptions assumptions) {
  const std::string key = KeyOf(form);
  const bool ignores = assumptions == Assumptions::kIgnored;
  const auto build = [&]() -> absl::StatusOr<FunctionCache<Runnable>::Built> {
    LARDER_ASSIGN_OR_RETURN(const std::shared_ptr<const Compiled> kept, Compile(form));
    Compiled compiled = *kept;
    if (ignores) LARDER_RETURN_IF_ERROR(EditPrograms(DropAssumptions, compiled));
    LARDER_ASSIGN_OR_RETURN(auto runnable, MakeRunnable(std::move(compiled)));
    return FunctionCache<Runnable>::Built{std::move(runnable)};
  };
  LARDER_ASSIGN_OR_RETURN(auto ready,
                          ready_.GetOrBuild({key, "", ignores ? "no assumptions" : ""}, build));
  return std::move(ready.function);
}

absl::StatusOr<std::shared_ptr<const Runnable>> Variants::MakeRunnable(Compiled compiled) const {
  return Runnable::Create(engine_, tables_, std::move(compiled), model_, options_.optimize);
}

absl::StatusOr<Compiled> Variants::CompileUncached(
    const InputForm& form, absl::Span<const program::Field> repeated) const {
  graph::OnnxModel model = model_;
  ApplyForm(form, model);
  std::vector<std::string> keyed = tables_.keyed_tables();
  std::erase_if(keyed, [&](const std::string& name) { return !model.weights.contains(name); });
  std::vector<std::string> dense;
  const auto compile = [&] {
    return CompileForAnySize(engine_, model, engine_.target(), options_, keyed, {repeated, dense});
  };
  LARDER_ASSIGN_OR_RETURN(Compiled compiled, compile());
  // Only the usual program's tables are open.
  for (const program::Table& table : compiled.program.tables()) {
    if (table.indirect() &&
        std::ranges::count(table_list_, table.name(), &program::Table::name) == 0)
      dense.push_back(table.name());
  }
  if (!dense.empty()) {
    LARDER_ASSIGN_OR_RETURN(compiled, compile());
  }
  LARDER_RETURN_IF_ERROR(
      EditPrograms([&](program::Program& program) { return UseSharedTables(program); }, compiled));
  return compiled;
}

absl::Status Variants::UseSharedTables(program::Program& program) const {
  std::set<uint32_t> looked_up;
  graph::ForEachLookup(
      program, [&](const program::TableLookup& lookup) { looked_up.insert(lookup.table()); });
  graph::Tables shared = table_list_;
  for (program::Table& table : shared) table.clear_id_inputs();
  for (int i = 0; i < program.tables_size(); ++i) {
    const program::Table& table = program.tables(i);
    const auto known = std::ranges::find(shared, table.name(), &program::Table::name);
    if (known == shared.end() && !looked_up.contains(i)) continue;
    // The loaded table's rows may come from a store, so a variant must not read the table from the
    // model's file instead.
    if (known == shared.end() || (IsStorable(*known) && !IsStorable(table)) ||
        (program::WholeReaderOf(*known).empty() && !table.multiplied_by().empty())) {
      return RefuseOtherReading(table.name());
    }
    *known->mutable_id_inputs() = table.id_inputs();
    known->set_multiplied_by(table.multiplied_by());
  }
  // A variant that looks up no row of a table takes it for a dense weight.
  for (const program::Buffer& buffer : program.buffers()) {
    if (buffer.kind() != program::Buffer::WEIGHT) continue;
    const auto known = std::ranges::find(shared, buffer.name(), &program::Table::name);
    if (known != shared.end() && IsStorable(*known) && !unstored_.contains(buffer.name()))
      return RefuseOtherReading(buffer.name());
  }
  graph::ReplaceTables(shared, program);
  return absl::OkStatus();
}

}  // namespace larder
