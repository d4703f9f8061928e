// Compiles models through the compile cache: builds the key, takes the stored program on a hit, and
// otherwise compiles and stores the program.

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

// Returns the options that affect the compiled program, as text for the keys of the compile cache
// and the function cache.
std::string_view ShapingOptionsOf(const LoadOptions& options);

// Returns a key that covers the graph's structure, `options`, the devices and the compiler's
// source, but not the values of weights.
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

// Compiles a model for scoring, unless the cache has its program, and records the outcome in
// `report`. `keyed` names the keyed tables. Fails as CompileForAnySize does.
absl::StatusOr<Compiled> CachedCompile(const Engine& engine, const graph::OnnxModel& model,
                                       const LoadOptions& options, LoadReport& report,
                                       absl::Span<const std::string> keyed = {});

// Like CachedCompile, but first finds the usual form of the model's inputs (see input_forms.h), and
// applies that form to `model`.
absl::StatusOr<Compiled> CompileUsualForm(const Engine& engine, graph::OnnxModel& model,
                                          const LoadOptions& options, LoadReport& report,
                                          absl::Span<const std::string> keyed = {});

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_COMPILE_CACHED_COMPILE_H_
