#include "flow/model/compile/cached_compile.h"

#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "flow/graph/compile.h"
#include "flow/graph/onnx/structure_digest.h"
#include "flow/model/compile/compiler_build.h"
#include "flow/model/compile/input_forms.h"
#include "flow/program/verify.h"

namespace larder {
namespace {

constexpr std::string_view kProgramSection = "program";
constexpr std::string_view kPlanSection = "plan";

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

std::string_view ShapingOptionsOf(const LoadOptions& options) {
  if (options.fallback)
    return options.optimize ? "optimize=true fallback=true" : "optimize=false fallback=true";
  return options.optimize ? "optimize=true fallback=false" : "optimize=false fallback=false";
}

absl::Status AcceptOrCompile(const Engine& engine, const CompileKey& key, std::string label,
                             std::function<absl::Status(const Sections&)> accept,
                             CompileCache::Compiler compile, const LoadOptions& options,
                             LoadReport& report) {
  const RuntimeOptions& runtime = engine.options();
  const CompileCache cache({.folder = runtime.cache_dir, .warn = runtime.warn});
  const CompileRequest request = {
      .accept = std::move(accept), .label = std::move(label), .explain_miss = options.explain_miss};
  LARDER_ASSIGN_OR_RETURN(CompileResult result, cache.GetOrCompile(key, compile, request));
  if (!runtime.cache_dir.empty())
    report.compile_cache = result.hit ? CacheOutcome::kHit : CacheOutcome::kMiss;
  report.miss_explanation = std::move(result.miss_explanation);
  return absl::OkStatus();
}

absl::StatusOr<Compiled> CachedCompile(const Engine& engine, const graph::OnnxModel& model,
                                       const LoadOptions& options, LoadReport& report,
                                       absl::Span<const std::string> keyed) {
  const graph::Target target = engine.target();
  if (engine.options().cache_dir.empty())
    return CompileForAnySize(engine, model, target, options, keyed);

  Compiled compiled;
  const auto compile = [&]() -> absl::StatusOr<Sections> {
    LARDER_ASSIGN_OR_RETURN(compiled, CompileForAnySize(engine, model, target, options, keyed));
    return Encode(compiled);
  };
  const auto accept = [&](const Sections& sections) {
    LARDER_ASSIGN_OR_RETURN(compiled, Decode(sections));
    return graph::CheckGuards(compiled.program, model);
  };
  CompileKey key = CompileKeyOf(model, target, ShapingOptionsOf(options));
  if (!keyed.empty()) key.AddBytes("keyed tables", absl::StrJoin(keyed, "\n"));
  LARDER_RETURN_IF_ERROR(
      AcceptOrCompile(engine, key, model.files.front()->path(), accept, compile, options, report));
  return compiled;
}

absl::StatusOr<Compiled> CompileUsualForm(const Engine& engine, graph::OnnxModel& model,
                                          const LoadOptions& options, LoadReport& report,
                                          absl::Span<const std::string> keyed) {
  Compiled compiled;
  const auto compile = [&](const InputForm& form) {
    ApplyForm(form, model);
    LARDER_ASSIGN_OR_RETURN(compiled, CachedCompile(engine, model, options, report, keyed));
    return absl::OkStatus();
  };
  const InputForm declared = model.inputs;
  LARDER_RETURN_IF_ERROR(FindUsualForm(declared, model, compile).status());
  return compiled;
}

}  // namespace larder
