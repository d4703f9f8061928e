// Finding the weights that only normalise a model's inputs, as in (x - mean) / std. They are
// statistics of the data, but an exporter that marks no buffers writes them like parameters.

#ifndef LARDER_FLOW_MODEL_TRAIN_NORMALIZERS_H_
#define LARDER_FLOW_MODEL_TRAIN_NORMALIZERS_H_

#include <set>
#include <string>

#include "flow/graph/onnx/onnx_model.h"

namespace larder::train {

// A raw value is one that is computed from the inputs without any parameter. Returns those of the
// `parameters` that hold one number for each feature, and whose only use is
//
//   - to be subtracted from a raw value, or to divide or clamp one;
//   - to scale a raw value, if such a weight was subtracted from it or the exporter has computed
//   the
//     factor, unless a division, a bias or a sum follows, as in a normalisation or linear layer; or
//   - to scale or shift a raw value, under the name of a statistic, such as `inv_std`.
//
// A weight may first pass through arithmetic with other weights, as in sqrt(variance + epsilon).
std::set<std::string> FindNormalizers(const graph::OnnxModel& model,
                                      const std::set<std::string>& parameters);

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_NORMALIZERS_H_
