// Finds the weights that only normalise a model's inputs, as in (x - mean) / std, so that training
// can freeze them. They are statistics of the data, but an exporter that does not mark buffers
// writes them like parameters.

#ifndef LARDER_FLOW_MODEL_TRAIN_WEIGHTS_NORMALIZERS_H_
#define LARDER_FLOW_MODEL_TRAIN_WEIGHTS_NORMALIZERS_H_

#include <set>
#include <string>

#include "flow/graph/onnx/onnx_model.h"

namespace larder::train {

// A *raw* value is computed from the inputs without any parameter. Returns each of the `parameters`
// that is combined only with raw values, element by element, and for which one of these holds:
//
//   - It has the name of a statistic, such as `inv_std`, and is not used as in a variational model.
//     Its shape and the operators on the way do not matter.
//   - It holds one number for each feature, and is subtracted from a raw value, or divides or
//     clamps a raw value.
//   - It holds one number for each feature, and either scales a raw value from which such a weight
//     was subtracted, or is a factor that the exporter computed. This does not count if a division,
//     a bias or a sum follows, as in a normalisation layer or a linear layer.
//
// A weight may first pass through arithmetic with other weights, as in sqrt(variance + epsilon).
std::set<std::string> FindNormalizers(const graph::OnnxModel& model,
                                      const std::set<std::string>& parameters);

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_WEIGHTS_NORMALIZERS_H_
