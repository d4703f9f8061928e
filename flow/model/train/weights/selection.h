// Applies the user's choice of which weights to train (TrainerOptions::trainable, or --trainable).

#ifndef LARDER_FLOW_MODEL_TRAIN_WEIGHTS_SELECTION_H_
#define LARDER_FLOW_MODEL_TRAIN_WEIGHTS_SELECTION_H_

#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/model/train/weight_report.h"

namespace larder::train {

// On entry, exactly the parameters among `weights` are marked as training. Changes those marks as
// `choices` say, and returns the weights that a choice added by their exact names. InvalidArgument
// for a choice that matches nothing.
absl::StatusOr<std::set<std::string>> Select(absl::Span<const std::string> choices,
                                             std::vector<WeightReport>& weights);

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_WEIGHTS_SELECTION_H_
