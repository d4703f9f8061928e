// Seeded graphs of native operators, as text for a Trial.

#ifndef LARDER_FLOW_CONFORMANCE_COMPILER_RANDOM_GRAPH_H_
#define LARDER_FLOW_CONFORMANCE_COMPILER_RANDOM_GRAPH_H_

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace larder {

// The pairs of lengths, of the axes N and S, at which a random graph is valid.
inline constexpr std::array<int64_t, 6> kRandomGraphBatches = {3, 1, 5, 150, 0, 2};
inline constexpr std::array<int64_t, 6> kRandomGraphSteps = {4, 1, 1, 2, 2, 0};

struct RandomGraph {
  std::string text;
  // For each pair of lengths, what Trial::MakeInputs takes.
  std::array<std::map<std::string, int64_t>, kRandomGraphBatches.size()> lengths;
  // For each pair of lengths, whether a TopK or a batched product has an empty operand. ONNX
  // Runtime may then crash, or leave its result unwritten.
  std::array<bool, kRandomGraphBatches.size()> defeats_reference = {};
  // What Trial::Supply takes.
  std::vector<std::string> supplied;
};

enum class Export : uint8_t {
  kCareful,
  // Gives one name to axes of different lengths, squeezes without axes, and lists weights as
  // inputs, of which some are supplied.
  kCareless,
};

// On a Trial's inputs its results are well conditioned: nothing that was rounded is compared,
// sorted or used as an index, or grows large.
RandomGraph MakeRandomGraph(uint32_t seed, Export style = Export::kCareful);

}  // namespace larder

#endif  // LARDER_FLOW_CONFORMANCE_COMPILER_RANDOM_GRAPH_H_
