// Applying the user's choice of weights.

#ifndef LARDER_FLOW_MODEL_TRAIN_WEIGHTS_SELECTION_H_
#define LARDER_FLOW_MODEL_TRAIN_WEIGHTS_SELECTION_H_

#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/model/train/weight_report.h"

namespace larder::train {

// Changes which of `weights`, in which the parameters train, do so; see TrainerOptions::trainable.
// Returns those that were asked for by name. InvalidArgument for a choice that matches nothing.
absl::StatusOr<std::set<std::string>> Select(absl::Span<const std::string> choices,
                                             std::vector<WeightReport>& weights);

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_WEIGHTS_SELECTION_H_
