// Picks, from the outputs of the step program, the ids whose rows a step updates.

#ifndef LARDER_FLOW_MODEL_TRAIN_TABLES_UPDATED_ROWS_H_
#define LARDER_FLOW_MODEL_TRAIN_TABLES_UPDATED_ROWS_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/graph/gradient/ports.pb.h"
#include "flow/model/tables/bound_table.h"

namespace larder::train {

// The gradients of one lookup. ps::TableGradients describes the fields.
struct UpdatedRows {
  // Replaces the contents, and keeps their memory. `values` points into `outputs`.
  void Read(const BoundTable& table, const graph::TrainingPorts::Rows& port,
            absl::Span<const Tensor> outputs);

  // Leaves out each id that has no gradient, or for which `is_unwanted(id)` is true.
  void RemoveIf(const auto& is_unwanted) {
    size_t kept = 0;
    for (size_t i = 0; i < ids.size(); ++i) {
      if (sources[i] < 0 || is_unwanted(ids[i])) continue;
      ids[kept] = ids[i];
      sources[kept] = sources[i];
      if (!factors.empty()) factors[kept] = factors[i];
      ++kept;
    }
    ids.resize(kept);
    sources.resize(kept);
    if (!factors.empty()) factors.resize(kept);
  }

  std::vector<int64_t> ids;
  std::vector<int64_t> sources;
  std::vector<float> factors;
  absl::Span<const float> values;
  int64_t stride = 0;
};

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_TABLES_UPDATED_ROWS_H_
