// Writes the body of a model for a Trial (see trial.h) node by node, and makes the seeded choices
// of a generator of such models.

#ifndef LARDER_FLOW_CONFORMANCE_COMPILER_GRAPH_TEXT_H_
#define LARDER_FLOW_CONFORMANCE_COMPILER_GRAPH_TEXT_H_

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/substitute.h"
#include "flow/conformance/compiler/dice.h"

namespace larder {

class GraphText : public Dice {
 public:
  using Dice::Dice;

  const std::string& body() const { return body_; }

  std::string Pick(std::initializer_list<std::string> choices) { return Dice::Pick(choices); }

  // Adds a node such as "Add($0, $1)", and returns the name of its result.
  template <typename... Operands>
  std::string Node(std::string_view call, const Operands&... operands) {
    return AddNode(absl::Substitute(call, operands...));
  }

  // An operand that is a new weight.
  std::string Weight(const std::vector<int64_t>& shape);

 private:
  std::string AddNode(const std::string& call);

  std::string body_;
  int names_ = 0;
};

}  // namespace larder

#endif  // LARDER_FLOW_CONFORMANCE_COMPILER_GRAPH_TEXT_H_
