// Writes DLRM recommendation models of any size as ONNX files, with seeded random weights, for
// benchmarks, examples and tests.

#ifndef LARDER_FLOW_SYNTHETIC_DLRM_H_
#define LARDER_FLOW_SYNTHETIC_DLRM_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "flow/signature.h"

namespace larder {

// The defaults are the benchmark model.
struct DlrmSpec {
  static constexpr int64_t kDenseFeatures = 13;

  int64_t TableBytes() const { return tables * rows * width * int64_t{sizeof(float)}; }

  // The model's inputs: "dense", and then for each table either "cat_N" or, with bags, "indices_N"
  // and "offsets_N".
  std::vector<TensorSpec> Inputs() const;

  // Whether a table pools a bag of ids for each row: even tables by sum, odd ones by mean.
  bool bags = false;
  int tables = 26;
  int64_t rows = 200'000;
  int64_t width = 64;
  // The sizes of the hidden layers.
  std::vector<int64_t> bottom = {512, 256};
  std::vector<int64_t> top = {512, 256};
  uint64_t seed = 1;
  // Whether each table is cut from a few megabytes of random values, at ever different offsets.
  // Such tables are written as fast as the disk takes them, and two rows are still unlikely to be
  // equal.
  bool reuse_values = false;
  // Defaults to protobuf's limit. If the model would be larger, its tables go to "<path>.data".
  int64_t max_file_bytes = (int64_t{1} << 31) - 1;
};

// Writes the graph that PyTorch's TorchScript exporter gives, node for node. Memory does not grow
// with the tables.
absl::Status WriteDlrm(const DlrmSpec& spec, const std::string& path);

}  // namespace larder

#endif  // LARDER_FLOW_SYNTHETIC_DLRM_H_
