// Telling a model's parameters from its other weights, which ONNX does not.

#ifndef LARDER_FLOW_MODEL_TRAIN_WEIGHTS_PARAMETERS_H_
#define LARDER_FLOW_MODEL_TRAIN_WEIGHTS_PARAMETERS_H_

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/model/config/config.h"
#include "flow/model/train/weight_report.h"
#include "flow/model/train/weights/source_model.h"

namespace larder::train {

// Separates the parameters that the exporter merged, and lists the floating-point weights by name,
// with all but the parameters frozen. A table that `config` names stays one, and the values of a
// stand-in say nothing. For `resumed`, see TrainerOptions::resumed_weights.
absl::StatusOr<std::vector<WeightReport>> FindParameters(SourceModel& source,
                                                         const ModelConfig& config,
                                                         absl::Span<const WeightReport> resumed);

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_WEIGHTS_PARAMETERS_H_
