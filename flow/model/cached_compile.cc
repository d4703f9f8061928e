#include "flow/model/cached_compile.h"

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "cache/compile/compile_cache.h"
#include "flow/fallback/verify_plan.h"
#include "flow/graph/compile.h"
#include "flow/graph/onnx/excerpt.h"
#include "flow/graph/onnx/structure_digest.h"
#include "flow/model/compiler_build.h"
#include "flow/program/verify.h"

namespace larder {
namespace {

constexpr std::string_view kProgramSection = "program";
constexpr std::string_view kPlanSection = "plan";

absl::StatusOr<Compiled> FromPlan(fallback::Plan plan) {
  LARDER_ASSIGN_OR_RETURN(std::vector<program::Program> programs, fallback::VerifyPlan(plan));
  return Compiled{std::move(programs.front()), std::move(plan)};
}

absl::StatusOr<std::vector<fallback::ValueType>> InferTypes(const Engine& engine,
                                                            const graph::OnnxModel& model,
                                                            const std::string& excerpt) {
  LARDER_ASSIGN_OR_RETURN(const fallback::OnnxRuntime runtime, engine.Fallback());
  LARDER_ASSIGN_OR_RETURN(const std::string complete, graph::FillInWeights(excerpt, model));
  LARDER_ASSIGN_OR_RETURN(const auto session, runtime.NewSession(complete, {}));
  return session->OutputTypes();
}

absl::StatusOr<Compiled> Compile(const Engine& engine, const graph::OnnxModel& model,
                                 const graph::Target& target, const LoadOptions& options) {
  absl::StatusOr<program::Program> program = graph::Compile(model, target, options.optimize);
  if (program.ok()) return Compiled{*std::move(program)};
  if (!options.fallback || !absl::IsUnimplemented(program.status())) return program.status();

  // Each round of the import asks much the same, and a session takes a millisecond.
  std::map<std::string, absl::StatusOr<std::vector<fallback::ValueType>>> answers;
  const auto infer = [&](const std::string& excerpt) {
    const auto [answer, fresh] = answers.try_emplace(excerpt);
    if (fresh) answer->second = InferTypes(engine, model, excerpt);
    return answer->second;
  };
  LARDER_ASSIGN_OR_RETURN(fallback::Plan plan,
                          graph::CompileWithFallback(model, target, options.optimize, infer));
  return FromPlan(std::move(plan));
}

// All that is compiled, but the tables' sizes and the layout that follows from them.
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

// A graph may fold a table's shape into anything, so the sure test is to compile it for other
// sizes.
absl::StatusOr<Compiled> CompileForAnySize(const Engine& engine, const graph::OnnxModel& model,
                                           const graph::Target& target, const LoadOptions& options,
                                           absl::Span<const std::string> keyed) {
  LARDER_ASSIGN_OR_RETURN(Compiled compiled, Compile(engine, model, target, options));
  // A table that is read whole is refused later, with a better reason.
  const auto is_read_whole = [&](const program::Table& table) {
    return !table.read_whole_by().empty() && std::ranges::count(keyed, table.name()) > 0;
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
    const absl::StatusOr<Compiled> other = Compile(engine, resized, target, options);
    return !other.ok() || WithoutTables(*other).value_or("") != expected;
  };
  if (!depends_on(keyed)) return compiled;
  while (keyed.size() > 1 && !depends_on(keyed.first(1))) keyed.remove_prefix(1);
  return absl::InvalidArgumentError(absl::StrCat("the graph uses the number of rows of '",
                                                 keyed.front(),
                                                 "', which means nothing for a keyed table"));
}

Sections Encode(const Compiled& compiled) {
  if (compiled.plan.has_value())
    return {{std::string(kPlanSection), compiled.plan->SerializeAsString()}};
  return {{std::string(kProgramSection), compiled.program.SerializeAsString()}};
}

absl::StatusOr<Compiled> Decode(const Sections& sections) {
  const auto parse = [&](std::string_view name, auto& message) {
    const auto section = sections.find(name);
    return section != sections.end() && message.ParseFromString(section->second);
  };
  if (fallback::Plan plan; parse(kPlanSection, plan)) return FromPlan(std::move(plan));
  Compiled compiled;
  if (!parse(kProgramSection, compiled.program))
    return absl::DataLossError("the entry holds no program");
  LARDER_RETURN_IF_ERROR(program::Verify(compiled.program));
  return compiled;
}

}  // namespace

CompileKey CompileKeyOf(const graph::OnnxModel& model, const graph::Target& target,
                        std::string_view options) {
  const graph::StructureDigest structure = graph::DigestStructure(model);
  CompileKey key;
  key.AddDigest("operators", structure.operators)
      .AddDigest("inputs", structure.inputs)
      .AddDigest("weight shapes", structure.weight_shapes)
      .AddString("options", options)
      .AddString("devices", target.features)
      .AddString("compiler build", CompilerBuild());
  return key;
}

std::string_view KeyOf(const LoadOptions& options) {
  if (options.fallback)
    return options.optimize ? "optimize=true fallback=true" : "optimize=false fallback=true";
  return options.optimize ? "optimize=true fallback=false" : "optimize=false fallback=false";
}

absl::StatusOr<Compiled> CachedCompile(const Engine& engine, const graph::OnnxModel& model,
                                       const LoadOptions& options, LoadReport& report,
                                       absl::Span<const std::string> keyed) {
  const graph::Target target = engine.target();
  const RuntimeOptions& runtime = engine.options();
  if (runtime.cache_dir.empty()) return CompileForAnySize(engine, model, target, options, keyed);

  Compiled compiled;
  const auto compile = [&]() -> absl::StatusOr<Sections> {
    LARDER_ASSIGN_OR_RETURN(compiled, CompileForAnySize(engine, model, target, options, keyed));
    return Encode(compiled);
  };
  const auto accept = [&](const Sections& sections) {
    LARDER_ASSIGN_OR_RETURN(compiled, Decode(sections));
    return graph::CheckGuards(compiled.program, model);
  };
  CompileKey key = CompileKeyOf(model, target, KeyOf(options));
  if (!keyed.empty()) key.AddBytes("keyed tables", absl::StrJoin(keyed, "\n"));
  const CompileCache cache({.folder = runtime.cache_dir, .warn = runtime.warn});
  LARDER_ASSIGN_OR_RETURN(CompileResult result,
                          cache.GetOrCompile(key, compile,
                                             {.accept = accept,
                                              .label = model.files.front()->path(),
                                              .explain_miss = options.explain_miss}));
  report.compile_cache = result.hit ? CacheOutcome::kHit : CacheOutcome::kMiss;
  report.miss_explanation = std::move(result.miss_explanation);
  return compiled;
}

}  // namespace larder
