#include "flow/graph/import/scope.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace larder::graph {

void Scope::Bind(ValueId id, Binding binding) {
  if (id != kAbsent) bindings_[id] = std::move(binding);
}

absl::StatusOr<Binding> Scope::Find(ValueId id) {
  if (id == kAbsent) return absl::InvalidArgumentError("a value that is needed is left out");
  if (std::optional<Binding>& bound = bindings_[id]; bound.has_value()) return *bound;
  const std::string& name = model_.names[id];
  const auto found = model_.weights.find(name);
  if (found == model_.weights.end()) {
    return absl::UnimplementedError(
        absl::StrCat("'", name, "' has a type or rank that Larder's kernels cannot take"));
  }
  const Weight& weight = found->second;
  return bindings_[id].emplace(
      builder_.Add(WeightOp{name}, {}, weight.type, {weight.shape.begin(), weight.shape.end()}));
}

absl::StatusOr<Value> Scope::FindTensor(ValueId id) {
  LARDER_ASSIGN_OR_RETURN(const Binding binding, Find(id));
  if (const auto* tensor = std::get_if<Value>(&binding)) return *tensor;
  return absl::UnimplementedError(
      absl::StrCat("'", model_.names[id], "' is a sequence, where only tensors are supported"));
}

}  // namespace larder::graph
