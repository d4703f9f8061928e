// Finds the large weights that stay in memory whatever the row cache's size is, such as a dense
// layer or a table that the graph also reads whole, and warns of those that exceed that size.

#ifndef LARDER_FLOW_MODEL_UNBUDGETED_WEIGHTS_H_
#define LARDER_FLOW_MODEL_UNBUDGETED_WEIGHTS_H_

#include <vector>

#include "absl/types/span.h"
#include "flow/graph/onnx/onnx_model.h"
#include "flow/model/engine.h"
#include "flow/model/model.h"
#include "flow/program/program.pb.h"

namespace larder {

// See Model::UnbudgetedWeights.
std::vector<UnbudgetedWeight> FindUnbudgetedWeights(const program::Program& program,
                                                    const graph::OnnxModel& model);

// Call it after the program's tables have been added to the row caches.
void WarnOfMemoryBeyondBudget(const Engine& engine, const program::Program& program,
                              absl::Span<const UnbudgetedWeight> weights);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_UNBUDGETED_WEIGHTS_H_
