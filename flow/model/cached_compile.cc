#include "flow/model/cached_compile.h"

#include <string_view>
#include <utility>

#include "base/status.h"
#include "cache/compile/compile_cache.h"
#include "flow/graph/compile.h"
#include "flow/graph/compiler_build.h"
#include "flow/graph/onnx/structure_digest.h"
#include "flow/program/verify.h"

namespace larder {
namespace {

constexpr std::string_view kProgramSection = "program";

graph::Target TargetOf(const Engine& engine) {
  return {.features = engine.device().features,
          .is_host = engine.properties().is_host,
          .supports = [kernels = engine.device().compute_kernels.get()](const KernelSpec& spec) {
            return kernels != nullptr && kernels->Supports(spec);
          }};
}

CompileKey KeyOf(const graph::OnnxModel& model, const graph::Target& target,
                 const LoadOptions& options) {
  const graph::StructureDigest structure = graph::DigestStructure(model);
  CompileKey key;
  key.AddDigest("operators", structure.operators)
      .AddDigest("inputs", structure.inputs)
      .AddDigest("weight shapes", structure.weight_shapes)
      .AddString("options", options.optimize ? "optimize=true" : "optimize=false")
      .AddString("devices", target.features)
      .AddString("compiler build", graph::CompilerBuild());
  return key;
}

}  // namespace

absl::StatusOr<program::Program> CachedCompile(const Engine& engine, const graph::OnnxModel& model,
                                               const LoadOptions& options, LoadReport& report) {
  const graph::Target target = TargetOf(engine);
  const RuntimeOptions& runtime = engine.options();
  if (runtime.cache_dir.empty()) return graph::Compile(model, target, options.optimize);

  program::Program program;
  const auto compile = [&]() -> absl::StatusOr<Sections> {
    LARDER_ASSIGN_OR_RETURN(program, graph::Compile(model, target, options.optimize));
    return Sections{{std::string(kProgramSection), program.SerializeAsString()}};
  };
  const auto accept = [&](const Sections& sections) {
    const auto stored = sections.find(kProgramSection);
    if (stored == sections.end() || !program.ParseFromString(stored->second)) {
      return absl::DataLossError("the entry holds no program");
    }
    LARDER_RETURN_IF_ERROR(program::Verify(program));
    return graph::CheckGuards(program, model);
  };
  const CompileCache cache({.folder = runtime.cache_dir, .warn = runtime.warn});
  LARDER_ASSIGN_OR_RETURN(CompileResult result,
                          cache.GetOrCompile(KeyOf(model, target, options), compile,
                                             {.accept = accept,
                                              .label = model.files.front()->path(),
                                              .explain_miss = options.explain_cache}));
  report.compile_cache = result.hit ? CacheOutcome::kHit : CacheOutcome::kMiss;
  report.miss_explanation = std::move(result.miss_explanation);
  return program;
}

}  // namespace larder
