// Tells a model's trainable parameters from its buffers and constants. ONNX does not record the
// difference, so it is inferred from the exporter's metadata and the weights' names, values and
// uses.

#ifndef LARDER_FLOW_MODEL_TRAIN_WEIGHTS_PARAMETERS_H_
#define LARDER_FLOW_MODEL_TRAIN_WEIGHTS_PARAMETERS_H_

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/model/config/config.h"
#include "flow/model/train/weight_report.h"
#include "flow/model/train/weights/source_model.h"

namespace larder::train {

// Separates the parameters that the exporter merged, and lists the floating-point weights by name.
// Every weight that is not a parameter is marked as frozen. A table that `config` names is never
// split into copies, and a stand-in counts as a parameter whatever its values are. For `resumed`,
// see TrainerOptions::resumed_weights.
absl::StatusOr<std::vector<WeightReport>> FindParameters(SourceModel& source,
                                                         const ModelConfig& config,
                                                         absl::Span<const WeightReport> resumed);

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_WEIGHTS_PARAMETERS_H_
