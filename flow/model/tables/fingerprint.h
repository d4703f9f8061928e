// Three ways to recognise a model's weights, from quick to certain.

#ifndef LARDER_FLOW_MODEL_TABLES_FINGERPRINT_H_
#define LARDER_FLOW_MODEL_TABLES_FINGERPRINT_H_

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "flow/graph/onnx/onnx_model.h"

namespace larder {

// Covers every weight's name, type and shape, and at most 64 KiB of each, evenly spread. Weights
// whose fingerprints differ are different.
absl::StatusOr<std::string> FingerprintOf(const graph::OnnxModel& model);

// Covers the sizes and times of the model's files, and the weights that are in none. Empty if a
// time is a whole second, as in archives and images that give all files one time.
std::string FileStampOf(const graph::OnnxModel& model);

// Covers every byte of every weight, in bounded memory. `progress` hears the fraction read.
absl::StatusOr<std::string> DigestOf(const graph::OnnxModel& model,
                                     const std::function<absl::Status(double)>& progress = nullptr);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TABLES_FINGERPRINT_H_
