// Telling a model's parameters from its other weights, which ONNX does not.

#ifndef LARDER_FLOW_MODEL_TRAIN_PARAMETERS_H_
#define LARDER_FLOW_MODEL_TRAIN_PARAMETERS_H_

#include <vector>

#include "absl/status/statusor.h"
#include "flow/model/config/config.h"
#include "flow/model/train/source_model.h"
#include "flow/model/train/weight_report.h"

namespace larder::train {

// Unmerges the parameters that hold one number throughout, and lists the floating-point weights by
// name, with all but the parameters frozen. A table that `config` names stays one, and the values
// of a stand-in say nothing.
absl::StatusOr<std::vector<WeightReport>> FindParameters(SourceModel& source,
                                                         const ModelConfig& config);

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_PARAMETERS_H_
