// Makes the exported workload `experts` ready for training, by larder-train and by PyTorch.

#ifndef LARDER_TOOLS_BENCH_TRAIN_EXPERTS_H_
#define LARDER_TOOLS_BENCH_TRAIN_EXPERTS_H_

#include <array>

#include "absl/status/statusor.h"
#include "base/work_folder.h"
#include "tools/bench/workloads/workloads.h"

namespace larder {

// In the order of the model's outputs.
inline constexpr std::array kExpertsLabels = {"click", "like", "buy"};

// Returns the workload with a label for each task among its requests: task i is labelled by the
// sign of dense feature i. Also writes the Python modules that define the model. All goes into
// `folder`.
absl::StatusOr<Workload> PrepareExperts(Workload exported, const WorkFolder& folder);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_TRAIN_EXPERTS_H_
