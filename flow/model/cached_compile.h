// The compiler behind the compile cache.

#ifndef LARDER_FLOW_MODEL_CACHED_COMPILE_H_
#define LARDER_FLOW_MODEL_CACHED_COMPILE_H_

#include "absl/status/statusor.h"
#include "flow/graph/onnx/onnx_model.h"
#include "flow/model/engine.h"
#include "flow/model/runtime.h"
#include "flow/program/program.pb.h"

namespace larder {

// Fails as graph::Compile does. Fills in what `report` says of the compile cache.
absl::StatusOr<program::Program> CachedCompile(const Engine& engine, const graph::OnnxModel& model,
                                               const LoadOptions& options, LoadReport& report);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_CACHED_COMPILE_H_
