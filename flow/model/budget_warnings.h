// Telling the user of memory that the cache's size does not bound.

#ifndef LARDER_FLOW_MODEL_BUDGET_WARNINGS_H_
#define LARDER_FLOW_MODEL_BUDGET_WARNINGS_H_

#include "flow/graph/onnx/onnx_model.h"
#include "flow/model/engine.h"
#include "flow/program/program.pb.h"

namespace larder {

// Once the program's tables have joined the caches.
void WarnOfMemoryBeyondBudget(const Engine& engine, const program::Program& program,
                              const graph::OnnxModel& model);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_BUDGET_WARNINGS_H_
