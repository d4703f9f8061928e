// The argument of an import rule (see rules/rule.h). It gives the rule the inputs and attributes of
// the ONNX node that is being imported, and collects the node's outputs.

#ifndef LARDER_FLOW_GRAPH_IMPORT_CALL_H_
#define LARDER_FLOW_GRAPH_IMPORT_CALL_H_

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/graph/import/scope.h"

namespace larder::graph {

// A node's inputs or outputs. An omitted input or output is nullopt.
using Bindings = std::vector<std::optional<Binding>>;

// Methods return InvalidArgument if the node breaks ONNX's rules, and Unimplemented if the node is
// valid but Larder does not support it.
class RuleCall {
 public:
  RuleCall(Scope& scope, const OnnxNode& node, Bindings inputs)
      : scope_(scope), node_(node), inputs_(std::move(inputs)), outputs_(node.outputs.size()) {}

  Scope& scope() { return scope_; }
  Builder& builder() { return scope_.builder(); }
  Evaluator& evaluator() { return scope_.evaluator(); }
  const std::string& op() const { return node_.op; }
  int64_t opset() const { return scope_.model().opset; }

  const Bindings& inputs() const { return inputs_; }
  // Only for an input that the rule declares as a required tensor.
  Value input(int index) const { return std::get<Value>(*inputs_[index]); }
  std::optional<Value> optional_input(int index) const;
  // The inputs that are present and are tensors.
  std::vector<Value> tensors() const;

  int output_count() const { return static_cast<int>(outputs_.size()); }
  bool Wants(int output) const;
  bool Gives(int output) const { return outputs_[output].has_value(); }
  // Sets an output other than the first, which the rule returns instead.
  void SetOutput(int index, Binding binding);
  Bindings TakeOutputs() { return std::move(outputs_); }

  // These read attributes. An attribute of another type than requested counts as absent, and is not
  // marked as read.
  template <typename T>
  std::optional<T> Find(std::string_view name) {
    const auto found = node_.attributes.find(name);
    const T* value = found == node_.attributes.end() ? nullptr : std::get_if<T>(&found->second);
    if (value == nullptr) return std::nullopt;
    read_.insert(found->first);
    return *value;
  }
  int64_t Int(std::string_view name, int64_t absent) {
    return Find<int64_t>(name).value_or(absent);
  }
  bool Flag(std::string_view name, bool absent = false) { return Int(name, absent ? 1 : 0) != 0; }
  float Float(std::string_view name, float absent) { return Find<float>(name).value_or(absent); }
  std::string Text(std::string_view name, const char* absent) {
    return Find<std::string>(name).value_or(absent);
  }
  // These are empty if the attribute is absent.
  std::vector<std::string> Texts(std::string_view name);
  std::vector<float> Floats(std::string_view name);
  absl::StatusOr<std::optional<Value>> TensorAttribute(std::string_view name);
  // Marks as read an attribute that has no effect on inference.
  void Ignore(std::string_view name) { read_.insert(name); }
  // Fails if the rule has left an attribute unread, since that attribute would be silently ignored.
  absl::Status CheckAllAttributesRead() const;

  // Reads the attribute "axis", which names one of `rank` axes and may count from the end. `absent`
  // is the default.
  absl::StatusOr<int> Axis(int rank, int64_t absent);

  // These read a list that older opsets give as the attribute `name` and newer opsets as the input
  // `index`. The list may depend only on weights and on the shapes of the model's inputs.
  bool HasList(int index, std::string_view name) const;
  absl::StatusOr<Dims> Sizes(int index, std::string_view name);
  // Like Sizes, for a list that must not depend on varying shapes.
  absl::StatusOr<std::vector<int64_t>> Constants(int index, std::string_view name);
  // Like Constants, for a list of distinct axes. Negative axes are converted to count from the
  // start.
  absl::StatusOr<std::vector<int>> Axes(int index, int rank);
  // Like Sizes, for a list of exactly one element.
  absl::StatusOr<Dim> Size(int index, std::string_view name);

 private:
  Scope& scope_;
  const OnnxNode& node_;
  Bindings inputs_;
  Bindings outputs_;
  std::set<std::string_view> read_;
};

absl::StatusOr<int> CheckedAxis(int64_t axis, int rank);

// Requires `x` to have `shape`, and returns it with exactly those formulas. `name` is for the
// error.
Value RequireShape(Value x, const Dims& shape, std::string_view name);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_IMPORT_CALL_H_
