#include "flow/graph/compile.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/sha256.h"
#include "base/status.h"
#include "flow/graph/import/import.h"
#include "flow/graph/lowering/input_facts.h"
#include "flow/graph/lowering/lower.h"
#include "flow/graph/passes/passes.h"
#include "flow/graph/passes/repeated_fields.h"
#include "flow/graph/plan/write_plan.h"

namespace larder::graph {
namespace {

absl::StatusOr<std::string> ValueOf(const OnnxModel& model, const std::string& name) {
  const auto weight = model.weights.find(name);
  if (weight == model.weights.end()) {
    return absl::NotFoundError(absl::StrCat("there is no weight '", name, "'"));
  }
  std::string bytes(weight->second.size, '\0');
  LARDER_RETURN_IF_ERROR(weight->second.Read(bytes.data()));
  return bytes;
}

}  // namespace

WeightAccessor GuardingAccessor(const OnnxModel& model, Guards& guards) {
  return [&model, &guards](const std::string& name) {
    absl::StatusOr<std::string> bytes = ValueOf(model, name);
    if (bytes.ok()) guards.emplace(name, Sha256Of(*bytes));
    return bytes;
  };
}

absl::StatusOr<program::Program> CompileGraph(const Graph& graph, const Target& target,
                                              bool optimize, const Guards& guards) {
  LARDER_ASSIGN_OR_RETURN(Graph optimized, KeepFloat32(graph));
  if (optimize) {
    LARDER_ASSIGN_OR_RETURN(optimized, Optimize(std::move(optimized), target));
    optimized = LowerPrecision(std::move(optimized), target.precision);
  }
  program::Program program = Lower(optimized, target);
  // These facts are about the model, so they must not depend on the passes or the device.
  WriteInputFacts(graph, program);
  for (const auto& [name, digest] : guards) {
    program::Guard& guard = *program.add_guards();
    guard.set_weight(name);
    guard.set_digest(digest.view());
  }
  return program;
}

absl::StatusOr<program::Program> Compile(const OnnxModel& model, const Target& target,
                                         bool optimize, const Variation& variation) {
  const auto& [repeated, dense] = variation;
  Guards guards;
  LARDER_ASSIGN_OR_RETURN(Graph graph, Import(model, GuardingAccessor(model, guards)));
  LARDER_ASSIGN_OR_RETURN(graph, MoveLookupsUp(std::move(graph), dense));
  LARDER_ASSIGN_OR_RETURN(graph, MarkLiveTables(std::move(graph), target));
  const std::vector<program::Field> fields = FindFields(graph);
  if (!repeated.empty()) {
    LARDER_ASSIGN_OR_RETURN(graph, BroadcastFields(graph, repeated));
  }
  LARDER_ASSIGN_OR_RETURN(program::Program program, CompileGraph(graph, target, optimize, guards));
  if (optimize && repeated.empty()) program.mutable_fields()->Assign(fields.begin(), fields.end());
  return program;
}

absl::StatusOr<fallback::Plan> CompileWithFallback(const OnnxModel& model, const Target& target,
                                                   bool optimize, const TypeInference& infer,
                                                   const Variation& variation) {
  Guards guards;
  LARDER_ASSIGN_OR_RETURN(const MixedGraph mixed,
                          ImportMixed(model, GuardingAccessor(model, guards), infer));
  return WritePlan(mixed, model, variation.dense, [&](const Graph& graph) {
    return CompileGraph(graph, target, optimize, guards);
  });
}

absl::Status CheckGuards(const program::Program& program, const OnnxModel& model) {
  for (const program::Guard& guard : program.guards()) {
    LARDER_ASSIGN_OR_RETURN(const std::string bytes, ValueOf(model, guard.weight()));
    if (Sha256Of(bytes).view() != guard.digest()) {
      return absl::FailedPreconditionError(absl::StrCat(
          "the constant '", guard.weight(), "', which steered compilation, has changed"));
    }
  }
  return absl::OkStatus();
}

}  // namespace larder::graph
