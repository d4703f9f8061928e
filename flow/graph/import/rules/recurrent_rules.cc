// Recurrent layers. Each direction becomes one kernel for the states of every step and another for
// the last states. Usually the model reads only one of the two, and the other is a dead node. The
// kernels take the batch axis first, so the transposes that exporters put around a layer cancel.

#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "flow/graph/import/rules/rule.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"

namespace larder::graph {
namespace {

absl::StatusOr<std::vector<bool>> ReversalsOf(RuleCall& call) {
  const std::string direction = call.Text("direction", "forward");
  if (direction == "forward") return std::vector{false};
  if (direction == "reverse") return std::vector{true};
  if (direction == "bidirectional") return std::vector{false, true};
  return absl::InvalidArgumentError(absl::StrCat("there is no direction '", direction, "'"));
}

// Whether the node names the activations `each` for every direction.
bool NamesActivations(RuleCall& call, std::string_view each, int64_t directions) {
  const std::string given = absl::StrJoin(call.Texts("activations"), " ");
  return absl::AsciiStrToLower(given) ==
         (directions == 1 ? std::string(each) : absl::StrCat(each, " ", each));
}

absl::StatusOr<RecurrentCell> CellOf(RuleCall& call, RecurrentCell usual, int64_t directions) {
  using enum RecurrentCell;
  if (usual == kTanh && NamesActivations(call, "relu", directions)) return kRelu;
  const std::string_view activations =
      usual == kTanh ? "tanh" : (usual == kGru ? "sigmoid tanh" : "sigmoid tanh tanh");
  if (!call.Texts("activations").empty() && !NamesActivations(call, activations, directions))
    return absl::UnimplementedError("only the usual activations are supported");
  if (usual == kLstm && (call.Flag("input_forget") || call.optional_input(7).has_value()))
    return absl::UnimplementedError("peepholes and coupled gates are not supported");
  return usual == kGru && !call.Flag("linear_before_reset") ? kGruResetFirst : usual;
}

// Returns the input, which must have `shape`, or zeros if the input is left out.
Value InputOrZeros(RuleCall& call, int index, std::string_view name, const Dims& shape) {
  const std::optional<Value> given = call.optional_input(index);
  if (given.has_value()) return RequireShape(*given, shape, name);
  return BroadcastTo(Scalar(call.input(0), 0), shape);
}

absl::Status CheckRecurrentInputs(RuleCall& call) {
  if (call.input(0).rank() != 3 || call.input(1).rank() != 3 || call.input(2).rank() != 3)
    return absl::InvalidArgumentError("'X', 'W' and 'R' need 3 axes");
  for (const int index : {0, 1, 2, 3, 5, 6}) {
    const std::optional<Value> input = call.optional_input(index);
    if (!input.has_value()) continue;
    if (input->type() != DType::kFloat32)
      return absl::UnimplementedError("only float32 is supported");
    if (index >= 1 && index <= 3 && !input->node().constant)
      return absl::UnimplementedError("the weights are not known until run time");
  }
  return absl::OkStatus();
}

template <RecurrentCell Usual>
Lowered LowerRecurrent(RuleCall& call) {
  LARDER_RETURN_IF_ERROR(CheckRecurrentInputs(call));
  LARDER_ASSIGN_OR_RETURN(const std::vector<bool> reversals, ReversalsOf(call));
  const int64_t directions = std::ssize(reversals);
  LARDER_ASSIGN_OR_RETURN(const RecurrentCell cell, CellOf(call, Usual, directions));
  const bool is_batch_first = call.Flag("layout");
  // Converts between the node's layout and the kernel's, in either direction.
  const auto relaid = [&](Value x) { return is_batch_first ? x : SwapAxes(x, 0, 1); };

  Builder& builder = call.builder();
  const Dim rows = call.input(0).shape()[is_batch_first ? 0 : 1];
  const Dim steps = call.input(0).shape()[is_batch_first ? 1 : 0];
  const Dim depth = call.input(1).shape()[2];
  const Value x = RequireShape(relaid(call.input(0)), {rows, steps, depth}, "'X', batch first,");
  builder.RequireAtMost(1, steps, "the sequence is empty");
  const Dim width = call.Int("hidden_size", call.input(2).shape()[2].constant().value_or(0));
  const Dim columns = width * GateCountOf(cell);
  const Value w = RequireShape(call.input(1), {directions, columns, depth}, "'W'");
  const Value r = RequireShape(call.input(2), {directions, columns, width}, "'R'");
  const Value b = InputOrZeros(call, 3, "'B'", {directions, columns * 2});
  std::vector<Value> states;
  for (int state = 0; state < StateCountOf(cell); ++state) {
    states.push_back(relaid(InputOrZeros(
        call, 5 + state, "the initial state",
        is_batch_first ? Dims{rows, directions, width} : Dims{directions, rows, width})));
  }
  LARDER_RETURN_IF_ERROR(builder.status());
  std::optional<Value> lengths = call.optional_input(4);
  if (lengths.has_value())
    lengths = Cast(RequireShape(*lengths, {rows}, "'sequence_lens'"), DType::kInt64);

  std::vector<Value> every_step;
  std::vector<std::vector<Value>> last(states.size());
  for (int64_t direction = 0; direction < directions; ++direction) {
    std::vector<Value> initial;
    for (const Value& state : states) initial.push_back(Slice(state, 1, direction, 1));
    std::vector<Value> inputs = {x, Concat(initial, 1)};
    if (lengths.has_value()) inputs.push_back(*lengths);
    for (const Value& weights : {w, r})
      inputs.push_back(SwapAxes(Squeeze(Slice(weights, 0, direction, 1), 0), 0, 1));
    const Value biases = Reshape(Slice(b, 0, direction, 1), {2, columns});
    inputs.push_back(Slice(biases, 0, 0, call.optional_input(3).has_value() ? 2 : 0));
    const auto add = [&](bool gives_steps) {
      const RecurrentSpec spec = {cell, reversals[direction], lengths.has_value(), gives_steps};
      return builder.Add(KernelOp{spec}, inputs, DType::kFloat32,
                         {rows, gives_steps ? steps : StateCountOf(cell), width});
    };
    every_step.push_back(Unsqueeze(add(true), 2));
    const Value ends = add(false);
    for (int state = 0; state < std::ssize(last); ++state)
      last[state].push_back(Slice(ends, 1, state, 1));
  }
  for (int state = 0; state < std::ssize(last); ++state)
    call.SetOutput(1 + state, relaid(Concat(last[state], 1)));
  const Value y = Concat(every_step, 2);
  return is_batch_first ? y : Transpose(y, {1, 2, 0, 3});
}

}  // namespace

Rules RecurrentRules() {
  return {
      Widened({"GRU", LowerRecurrent<RecurrentCell::kGru>, 3, 3}),
      Widened({"LSTM", LowerRecurrent<RecurrentCell::kLstm>, 3, 5}),
      Widened({"RNN", LowerRecurrent<RecurrentCell::kTanh>, 3, 3}),
  };
}

}  // namespace larder::graph
