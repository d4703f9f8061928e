// Describes what training does with each of a model's weights: whether the weight trains and, if
// not, why it is frozen. See Trainer::weights.

#ifndef LARDER_FLOW_MODEL_TRAIN_WEIGHT_REPORT_H_
#define LARDER_FLOW_MODEL_TRAIN_WEIGHT_REPORT_H_

#include <cstdint>
#include <optional>
#include <string>

#include "device/tensor.h"

namespace larder {

// A plain value, which refers to nothing in the trainer.
struct WeightReport {
  bool trains() const { return frozen_because.empty(); }

  std::string name;
  DType type = DType::kFloat32;
  Shape shape;
  // The reason, for people to read. Empty if the weight trains.
  std::string frozen_because;
  // Whether the weight is a table that is read only by rows, so that a step changes only the rows
  // that it looked up.
  bool sparse = false;
  // If not empty, the initializer that the exporter had merged this weight with.
  std::string copy_of;
  std::optional<int64_t> padding_row;
  // For a placeholder, the stored table's name. `shape` is then the stored table's shape.
  std::string alias;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TRAIN_WEIGHT_REPORT_H_
