// Finding the weights that only normalise a model's inputs, as in (x - mean) / std. They are
// statistics of the data, but an exporter that marks no buffers writes them like parameters.

#ifndef LARDER_FLOW_MODEL_TRAIN_WEIGHTS_NORMALIZERS_H_
#define LARDER_FLOW_MODEL_TRAIN_WEIGHTS_NORMALIZERS_H_

#include <set>
#include <string>

#include "flow/graph/onnx/onnx_model.h"

namespace larder::train {

// A raw value is one that is computed from the inputs without any parameter. Returns those of the
// `parameters` that meet only raw values, element by element, and that either
//
//   - have the name of a statistic, such as `inv_std`, whatever their shape and the operators on
//     the way, unless they are used as in a variational model; or
//   - hold one number for each feature, and are subtracted from a raw value, or divide or clamp
//     one; or
//   - hold one number for each feature, and scale a raw value that such a weight was subtracted
//     from, or are a factor that the exporter has computed, unless a division, a bias or a sum
//     follows, as in a normalisation or linear layer.
//
// Any weight may first pass through arithmetic with other weights, as in sqrt(variance + epsilon).
std::set<std::string> FindNormalizers(const graph::OnnxModel& model,
                                      const std::set<std::string>& parameters);

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_WEIGHTS_NORMALIZERS_H_
