// Writes the body of a model for a Trial (see trial.h) node by node, and makes the seeded choices
// of a generator of such models.

#ifndef LARDER_FLOW_CONFORMANCE_COMPILER_GRAPH_TEXT_H_
#define LARDER_FLOW_CONFORMANCE_COMPILER_GRAPH_TEXT_H_

#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/substitute.h"

namespace larder {

class GraphText {
 public:
  explicit GraphText(uint32_t seed) : random_(seed) {}

  const std::string& body() const { return body_; }

  // Both ends are included.
  int64_t Between(int64_t lowest, int64_t highest);
  bool OneIn(int64_t count) { return Between(1, count) == 1; }
  std::string Pick(const std::vector<std::string>& choices);

  // Adds a node such as "Add($0, $1)", and returns the name of its result.
  template <typename... Operands>
  std::string Node(std::string_view call, const Operands&... operands) {
    return AddNode(absl::Substitute(call, operands...));
  }

  // An operand that is a new weight.
  std::string Weight(const std::vector<int64_t>& shape);

 private:
  std::string AddNode(const std::string& call);

  std::mt19937 random_;
  std::string body_;
  int names_ = 0;
};

}  // namespace larder

#endif  // LARDER_FLOW_CONFORMANCE_COMPILER_GRAPH_TEXT_H_
