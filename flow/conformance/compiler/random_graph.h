// Generates random graphs of native operators from a seed, so that tests can compare the compiler
// with ONNX Runtime on models that nobody wrote by hand. Each graph is returned in ONNX's text
// syntax, which the test harness in trial.h accepts.

#ifndef LARDER_FLOW_CONFORMANCE_COMPILER_RANDOM_GRAPH_H_
#define LARDER_FLOW_CONFORMANCE_COMPILER_RANDOM_GRAPH_H_

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace larder {

// A random graph has two varying axes, N (the batch) and S (the steps). It is valid at the six
// pairs of lengths (kRandomGraphBatches[i], kRandomGraphSteps[i]).
inline constexpr std::array<int64_t, 6> kRandomGraphBatches = {3, 1, 5, 150, 0, 2};
inline constexpr std::array<int64_t, 6> kRandomGraphSteps = {4, 1, 1, 2, 2, 0};

struct RandomGraph {
  std::string text;
  // For each pair of lengths, the argument for Trial::MakeInputs.
  std::array<std::map<std::string, int64_t>, kRandomGraphBatches.size()> lengths;
  // For each pair of lengths, whether a TopK or a batched product has an empty operand. ONNX
  // Runtime may then crash, or leave its result unwritten.
  std::array<bool, kRandomGraphBatches.size()> defeats_reference = {};
  // The optional inputs to pass to Trial::Supply.
  std::vector<std::string> supplied;
};

enum class Export : uint8_t {
  kCareful,
  // Imitates a sloppy exporter: gives one name to axes of different lengths, squeezes without
  // naming axes, and lists weights as inputs, some of which the test then supplies.
  kCareless,
};

// On the inputs that a Trial makes, the graph's results are well conditioned: no rounded value is
// compared, sorted or used as an index, or grows large.
RandomGraph MakeRandomGraph(uint32_t seed, Export style = Export::kCareful);

}  // namespace larder

#endif  // LARDER_FLOW_CONFORMANCE_COMPILER_RANDOM_GRAPH_H_
