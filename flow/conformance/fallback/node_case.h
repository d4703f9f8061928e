// Reads one of the operator tests that ship in the `onnx` Python package, and checks outputs
// against the test's expected outputs. A damaged file aborts the test.

#ifndef LARDER_FLOW_CONFORMANCE_FALLBACK_NODE_CASE_H_
#define LARDER_FLOW_CONFORMANCE_FALLBACK_NODE_CASE_H_

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "device/tensor.h"

namespace larder {

struct NodeCase {
  // Empty unless all inputs and outputs are tensors of float32, int32, int64 or bool.
  static std::optional<NodeCase> Read(const std::string& folder);

  // Returns the same test with the chosen inputs turned into initializers. Writes the changed model
  // to `path`.
  NodeCase Frozen(const std::function<bool(const Tensor&)>& chosen, const std::string& path) const;

  // Compares `actual` with the expected outputs, to the suite's own tolerance: |actual - expected|
  // <= 1e-7 + 1e-3 |expected|. Returns an Internal error for a wrong answer.
  absl::Status Check(absl::Span<const Tensor> actual) const;

  std::string name;
  std::string model_path;
  // The model's operators, including the operators in subgraphs.
  std::set<std::string> operators;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
};

}  // namespace larder

#endif  // LARDER_FLOW_CONFORMANCE_FALLBACK_NODE_CASE_H_
