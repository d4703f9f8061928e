// Builds the ONNX graph and the dense weights of a synthetic DLRM. The tables may be too large for
// memory, so WriteDlrm streams them to the file separately.

#ifndef LARDER_FLOW_SYNTHETIC_DLRM_GRAPH_H_
#define LARDER_FLOW_SYNTHETIC_DLRM_GRAPH_H_

#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "flow/graph/onnx/messages.h"
#include "flow/synthetic/dlrm.h"

namespace larder {

// Generates uniform random floats around zero. A seed gives the same floats with any standard
// library.
class WeightSource {
 public:
  explicit WeightSource(uint64_t seed) : random_(seed) {}

  // The bytes of `count` floats, valid until the next call.
  std::string_view Next(int64_t count, float deviation);

 private:
  std::mt19937_64 random_;
  std::vector<float> values_;
};

std::string DlrmTableName(int table);

// The graph reads the tables, but their initializers are left for the caller to add.
onnx::ModelProto DlrmWithoutTables(const DlrmSpec& spec, WeightSource& weights);

}  // namespace larder

#endif  // LARDER_FLOW_SYNTHETIC_DLRM_GRAPH_H_
