#include "flow/model/compile/compile_model.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/fallback/verify_plan.h"
#include "flow/graph/onnx/excerpt.h"
#include "flow/program/program_signature.h"

namespace larder {

namespace {

absl::StatusOr<std::vector<fallback::ValueType>> InferTypes(const Engine& engine,
                                                            const graph::OnnxModel& model,
                                                            const std::string& excerpt) {
  LARDER_ASSIGN_OR_RETURN(const fallback::OnnxRuntime runtime, engine.Fallback());
  LARDER_ASSIGN_OR_RETURN(const std::string complete, graph::FillInWeights(excerpt, model));
  LARDER_ASSIGN_OR_RETURN(const auto session, runtime.NewSession(complete, {}));
  return session->OutputTypes();
}

absl::StatusOr<Compiled> Compile(const Engine& engine, const graph::OnnxModel& model,
                                 const graph::Target& target, const LoadOptions& options,
                                 const graph::Variation& variation) {
  absl::StatusOr<program::Program> program =
      graph::Compile(model, target, options.optimize, variation);
  if (program.ok()) return Compiled{*std::move(program)};
  if (!options.fallback || !absl::IsUnimplemented(program.status())) return program.status();

  // Each round of the import asks about mostly the same subgraphs, and creating a session takes a
  // millisecond, so the answers are kept.
  std::map<std::string, absl::StatusOr<std::vector<fallback::ValueType>>> answers;
  const auto infer = [&](const std::string& excerpt) {
    const auto [answer, fresh] = answers.try_emplace(excerpt);
    if (fresh) answer->second = InferTypes(engine, model, excerpt);
    return answer->second;
  };
  LARDER_ASSIGN_OR_RETURN(
      fallback::Plan plan,
      graph::CompileWithFallback(model, target, options.optimize, infer, variation));
  return FromPlan(std::move(plan));
}

// Serializes the compiled programs without their lists of tables, which hold the tables' sizes and
// placement.
absl::StatusOr<std::string> WithoutTables(const Compiled& compiled) {
  std::vector<program::Program> programs = {compiled.program};
  if (compiled.plan.has_value()) {
    LARDER_ASSIGN_OR_RETURN(programs, fallback::VerifyPlan(*compiled.plan));
  }
  std::string bytes;
  for (program::Program& program : programs) {
    program.clear_tables();
    bytes += program.SerializeAsString();
  }
  return bytes;
}

}  // namespace

absl::StatusOr<Compiled> FromPlan(fallback::Plan plan) {
  LARDER_ASSIGN_OR_RETURN(std::vector<program::Program> programs, fallback::VerifyPlan(plan));
  return Compiled{std::move(programs.front()), std::move(plan)};
}

// The compiler may fold a table's shape into any constant. The only sure test for that is to
// compile again with other table sizes, and compare the programs.
absl::StatusOr<Compiled> CompileForAnySize(const Engine& engine, const graph::OnnxModel& model,
                                           const graph::Target& target, const LoadOptions& options,
                                           absl::Span<const std::string> keyed,
                                           const graph::Variation& variation) {
  LARDER_ASSIGN_OR_RETURN(Compiled compiled, Compile(engine, model, target, options, variation));
  // A table that is read whole is refused later, with a better reason.
  const auto is_read_whole = [&](const program::Table& table) {
    return !program::WholeReaderOf(table).empty() && std::ranges::count(keyed, table.name()) > 0;
  };
  if (keyed.empty() || std::ranges::any_of(compiled.program.tables(), is_read_whole))
    return compiled;
  LARDER_ASSIGN_OR_RETURN(const std::string expected, WithoutTables(compiled));
  const auto depends_on = [&](absl::Span<const std::string> tables) {
    graph::OnnxModel resized = model;
    for (const std::string& table : tables) {
      int64_t& rows = resized.weights.at(table).shape[0];
      rows = 2 * rows + 1;
    }
    const absl::StatusOr<Compiled> other = Compile(engine, resized, target, options, variation);
    return !other.ok() || WithoutTables(*other).value_or("") != expected;
  };
  if (!depends_on(keyed)) return compiled;
  while (keyed.size() > 1 && !depends_on(keyed.first(1))) keyed.remove_prefix(1);
  return absl::InvalidArgumentError(absl::StrCat("the graph uses the number of rows of '",
                                                 keyed.front(),
                                                 "', which means nothing for a keyed table"));
}

}  // namespace larder
