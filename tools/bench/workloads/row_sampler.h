// Builds batches of any size by drawing rows from a sample of a model's inputs, so that any model
// can be timed at any batch size.

#ifndef LARDER_TOOLS_BENCH_WORKLOADS_ROW_SAMPLER_H_
#define LARDER_TOOLS_BENCH_WORKLOADS_ROW_SAMPLER_H_

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "device/tensor.h"
#include "flow/row_form.h"
#include "flow/signature.h"

namespace larder {

// The seed is fixed, so every run draws the same rows. Not thread-safe.
class RowSampler {
 public:
  // `path` is what larder-run takes as --input. Fails if the model takes strings.
  static absl::StatusOr<RowSampler> Open(const std::string& path, Signature signature);

  // Rows are drawn at random, and may repeat.
  std::vector<Tensor> NextBatch(int64_t rows);

 private:
  explicit RowSampler(const Signature& signature) : form_(signature) {}

  std::vector<std::vector<Tensor>> rows_;  // Each is a batch of one.
  RowForm form_;
  std::mt19937_64 random_{1};
};

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_WORKLOADS_ROW_SAMPLER_H_
