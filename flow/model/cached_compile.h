// The compiler behind the compile cache.

#ifndef LARDER_FLOW_MODEL_CACHED_COMPILE_H_
#define LARDER_FLOW_MODEL_CACHED_COMPILE_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "cache/compile/key.h"
#include "flow/graph/onnx/onnx_model.h"
#include "flow/graph/target.h"
#include "flow/model/engine.h"
#include "flow/model/runtime.h"
#include "flow/program/plan.pb.h"
#include "flow/program/program.pb.h"

namespace larder {

struct Compiled {
  // With a plan, this is its first program, which lists the tables of all.
  program::Program program;
  // Only for a model that falls back.
  std::optional<fallback::Plan> plan;
};

// The options that shape a program, for the keys of both caches.
std::string_view KeyOf(const LoadOptions& options);

CompileKey CompileKeyOf(const graph::OnnxModel& model, const graph::Target& target,
                        std::string_view options);

// Fails as graph::Compile or CompileWithFallback does. Fills in what `report` says of the compile
// cache. InvalidArgument if the program would depend on how many rows a `keyed` table has.
absl::StatusOr<Compiled> CachedCompile(const Engine& engine, const graph::OnnxModel& model,
                                       const LoadOptions& options, LoadReport& report,
                                       absl::Span<const std::string> keyed = {});

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_CACHED_COMPILE_H_
