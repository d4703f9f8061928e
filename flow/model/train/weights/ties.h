// An exporter's constant folding may store a function of a parameter beside the parameter itself.
// The two would then train apart, and the result would no longer be the model that was exported.

#ifndef LARDER_FLOW_MODEL_TRAIN_WEIGHTS_TIES_H_
#define LARDER_FLOW_MODEL_TRAIN_WEIGHTS_TIES_H_

#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "flow/model/train/weight_report.h"
#include "flow/model/train/weights/source_model.h"

namespace larder::train {

// InvalidArgument, naming both, if a weight that trains has such a copy, unless the copy is among
// the weights that the user `named`. It finds a table's transpose, a small weight's negation, and
// whatever the exporter's metadata tells of.
absl::Status CheckTiesHold(const SourceModel& source, const std::vector<WeightReport>& weights,
                           const std::set<std::string>& named);

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_WEIGHTS_TIES_H_
