// Warns the user of large weights that stay in memory whatever the row cache's size is, such as a
// table that the graph also reads whole.

#ifndef LARDER_FLOW_MODEL_BUDGET_WARNINGS_H_
#define LARDER_FLOW_MODEL_BUDGET_WARNINGS_H_

#include "flow/graph/onnx/onnx_model.h"
#include "flow/model/engine.h"
#include "flow/program/program.pb.h"

namespace larder {

// Call it after the program's tables have been added to the row caches.
void WarnOfMemoryBeyondBudget(const Engine& engine, const program::Program& program,
                              const graph::OnnxModel& model);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_BUDGET_WARNINGS_H_
