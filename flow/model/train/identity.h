// Computes Trainer::identity, by which a checkpoint recognises the run that it belongs to.

#ifndef LARDER_FLOW_MODEL_TRAIN_IDENTITY_H_
#define LARDER_FLOW_MODEL_TRAIN_IDENTITY_H_

#include <string>

#include "absl/status/statusor.h"
#include "flow/graph/onnx/onnx_model.h"
#include "flow/model/engine.h"
#include "flow/model/tables/table_binding.h"

namespace larder::train {

// Checkpoints store this hash. If the way that it is computed changes, existing runs cannot resume.
absl::StatusOr<std::string> IdentityOf(const graph::OnnxModel& model, const Engine& engine,
                                       const LoadOptions& load, TableBinding& binding);

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_IDENTITY_H_
