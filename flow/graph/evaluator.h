// Evaluates small tensors at compile time, such as shapes, axes, slice bounds and conditions, whose
// values the import rules need.

#ifndef LARDER_FLOW_GRAPH_EVALUATOR_H_
#define LARDER_FLOW_GRAPH_EVALUATOR_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/graph/builder.h"

namespace larder::graph {

// Returns the bytes of a weight. The compiler reads weights only through this function. Its
// supplier must record each name that is asked for, since the program is valid only for those
// weights' values.
using WeightAccessor = std::function<absl::StatusOr<std::string>(const std::string& name)>;

// Reads only the weights that a result depends on. If a weight cannot be read, the error goes to
// the value's builder.
class Evaluator {
 public:
  static constexpr int64_t kMaxElements = 256;

  explicit Evaluator(WeightAccessor read_weight) : read_weight_(std::move(read_weight)) {}

  // The elements of an integer or bool tensor, in row-major order. Empty if the elements depend on
  // more than weights and the inputs' shapes, or if there are more than kMaxElements.
  std::optional<Dims> Integers(Value x);

  // The value of every element of `x`, if `x` is a single constant or weight element, or a view of
  // one, of float32 or an integer type. A weight may also be of 16-bit floats.
  std::optional<double> Number(Value x);

  // Whether `x` is a constant or a small weight that holds nothing but zeros.
  bool IsAllZeros(Value x);

  // If `x` is the integer vector 0, step, 2 * step and so on, returns the step.
  std::optional<Dim> StepOfRange(Value x);

 private:
  bool IsKnowable(Value x);
  std::optional<Dims> Evaluate(Value x);
  std::optional<std::string> Read(Value weight);

  WeightAccessor read_weight_;
  std::vector<bool> knowable_;
  std::map<NodeId, std::optional<Dims>> known_;
};

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_EVALUATOR_H_
