// What a lowering rule sees of its node.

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

// A node's inputs or outputs. Those that are left out are empty.
using Bindings = std::vector<std::optional<Binding>>;

// Errors are InvalidArgument where the node breaks ONNX's rules, and Unimplemented where it only
// asks for more than Larder has.
class Call {
 public:
  Call(Scope& scope, const OnnxNode& node, Bindings inputs)
      : scope_(scope), node_(node), inputs_(std::move(inputs)), outputs_(node.outputs.size()) {}

  Builder& builder() { return scope_.builder(); }
  Evaluator& evaluator() { return scope_.evaluator(); }
  int64_t opset() const { return scope_.model().opset; }

  const Bindings& inputs() const { return inputs_; }
  // For the inputs that the rule declares as required tensors.
  Value input(int index) const { return std::get<Value>(*inputs_[index]); }
  std::optional<Value> optional_input(int index) const;
  // Those that are tensors.
  std::vector<Value> tensors() const;

  int output_count() const { return static_cast<int>(outputs_.size()); }
  bool Wants(int output) const;
  bool Gives(int output) const { return outputs_[output].has_value(); }
  // The first output is the rule's result.
  void SetOutput(int index, Binding binding);
  Bindings TakeOutputs() { return std::move(outputs_); }

  // Attributes. One of another kind counts as absent, and as unread.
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
  absl::StatusOr<std::optional<Value>> TensorAttribute(std::string_view name);
  // For an attribute that has no bearing on inference.
  void Ignore(std::string_view name) { read_.insert(name); }
  // Fails if the rule has not looked at an attribute, whose meaning would then be lost.
  absl::Status CheckAllAttributesRead() const;

  // An attribute that names one of `rank` axes, perhaps from the end.
  absl::StatusOr<int> Axis(int rank, int64_t absent);

  // A list that older opsets give as the attribute `name` and newer ones as an input. It must
  // follow from weights and from the shapes of the model's inputs.
  bool HasList(int index, std::string_view name) const;
  absl::StatusOr<Dims> Sizes(int index, std::string_view name);
  // Such a list, which does not depend on shapes that vary either.
  absl::StatusOr<std::vector<int64_t>> Constants(int index, std::string_view name);
  // Such a list of distinct axes, each made positive.
  absl::StatusOr<std::vector<int>> Axes(int index, int rank);
  // Such a list of one.
  absl::StatusOr<Dim> Size(int index, std::string_view name);

 private:
  Scope& scope_;
  const OnnxNode& node_;
  Bindings inputs_;
  Bindings outputs_;
  std::set<std::string_view> read_;
};

absl::StatusOr<int> CheckedAxis(int64_t axis, int rank);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_IMPORT_CALL_H_
