// Three hashes that identify a model's weights, so that a model can recognise the generations that
// belong to it. The *fingerprint* hashes samples of the weights, and the *file stamp* hashes the
// files' sizes and modification times, so both are cheap. The *digest* hashes every byte of the
// weights, so it is slow, but only the digest proves that two sets of weights are equal. They take
// a model as it was read, before its quantised tables are packed.

#ifndef LARDER_FLOW_MODEL_TABLES_FINGERPRINT_H_
#define LARDER_FLOW_MODEL_TABLES_FINGERPRINT_H_

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "flow/graph/onnx/onnx_model.h"

namespace larder {

// Hashes every weight's name, type and shape, and at most 64 KiB of evenly spread samples of its
// values. Different fingerprints prove that weights differ, but equal fingerprints do not prove
// that they are equal.
absl::StatusOr<std::string> FingerprintOf(const graph::OnnxModel& model);

// Hashes the sizes and modification times of the model's files, and any weights that are held in
// memory. Returns "" if a time is a whole second, because archives and container images give all
// files the same such time.
std::string FileStampOf(const graph::OnnxModel& model);

// Hashes every byte of every weight, in bounded memory. `progress` is called with the fraction
// read.
absl::StatusOr<std::string> DigestOf(const graph::OnnxModel& model,
                                     const std::function<absl::Status(double)>& progress = nullptr);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TABLES_FINGERPRINT_H_
