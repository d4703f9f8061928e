#ifndef LARDER_FLOW_MODEL_TRAIN_WEIGHT_REPORT_H_
#define LARDER_FLOW_MODEL_TRAIN_WEIGHT_REPORT_H_

#include <cstdint>
#include <optional>
#include <string>

#include "device/tensor.h"

namespace larder {

// What training does with one weight.
struct WeightReport {
  bool trains() const { return frozen_because.empty(); }

  std::string name;
  DType type = DType::kFloat32;
  Shape shape;
  std::string frozen_because;
  // Whether it is read only by rows, so that a step changes only those.
  bool sparse = false;
  // If not empty, the initializer that the exporter had merged it with.
  std::string copy_of;
  std::optional<int64_t> padding_row;
  // If not empty, the stored table that it is a placeholder for, and has the shape of.
  std::string alias;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TRAIN_WEIGHT_REPORT_H_
