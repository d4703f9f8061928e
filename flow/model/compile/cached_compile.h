// The compiler behind the compile cache.

#ifndef LARDER_FLOW_MODEL_COMPILE_CACHED_COMPILE_H_
#define LARDER_FLOW_MODEL_COMPILE_CACHED_COMPILE_H_

#include <functional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "cache/compile/compile_cache.h"
#include "cache/compile/key.h"
#include "flow/graph/onnx/onnx_model.h"
#include "flow/graph/target.h"
#include "flow/model/compile/compile_model.h"
#include "flow/model/engine.h"
#include "flow/model/options.h"

namespace larder {

// The options that shape a program, for the keys of both caches.
std::string_view ShapingOptionsOf(const LoadOptions& options);

CompileKey CompileKeyOf(const graph::OnnxModel& model, const graph::Target& target,
                        std::string_view options);

// Calls the engine's compile cache, for scoring and training alike, and records the outcome in
// `report`. On a hit, the last call of `accept` saw the stored entry. Otherwise `compile` ran, and
// its sections were stored under `key`. `label` describes the entry to people. Fails only as
// `compile` does.
absl::Status AcceptOrCompile(const Engine& engine, const CompileKey& key, std::string label,
                             std::function<absl::Status(const Sections&)> accept,
                             CompileCache::Compiler compile, const LoadOptions& options,
                             LoadReport& report);

// Fails as CompileForAnySize does. Fills in what `report` says of the compile cache.
absl::StatusOr<Compiled> CachedCompile(const Engine& engine, const graph::OnnxModel& model,
                                       const LoadOptions& options, LoadReport& report,
                                       absl::Span<const std::string> keyed = {});

// Likewise for the usual form of the model's inputs, which it gives to `model`.
absl::StatusOr<Compiled> CompileUsualForm(const Engine& engine, graph::OnnxModel& model,
                                          const LoadOptions& options, LoadReport& report,
                                          absl::Span<const std::string> keyed = {});

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_COMPILE_CACHED_COMPILE_H_
