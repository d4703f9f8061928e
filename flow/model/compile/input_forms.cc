#include "flow/model/compile/input_forms.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"

namespace larder {
namespace {

// If at most this many inputs have no declared rank, every combination of ranks 1 and 2 is tried.
constexpr int kMostMixedRanks = 6;

std::string OwnName(const TensorSpec& input, int axis) {
  return absl::StrCat(input.name, "[", axis, "]");
}

// Calls `visit` with the position of an input and each of its axes that varies.
template <typename Visitor>
void ForEachVaryingAxis(const InputForm& form, Visitor visit) {
  for (int input = 0; input < std::ssize(form); ++input) {
    for (int axis = 0; axis < std::ssize(form[input].axes); ++axis) {
      if (!form[input].axes[axis].size.has_value()) visit(input, axis);
    }
  }
}

// Returns copies of `declared` with likely ranks for the inputs that declare none, the most likely
// first.
std::vector<InputForm> GuessRanks(const InputForm& declared) {
  const int open = static_cast<int>(std::ranges::count(declared, true, &TensorSpec::any_rank));
  if (open == 0) return {declared};
  std::vector<InputForm> forms;
  const auto add = [&](auto rank_of) {
    int index = 0;
    for (TensorSpec& input : forms.emplace_back(declared)) {
      if (input.any_rank) SetRank(rank_of(input, index++), input);
    }
  };
  add([](const TensorSpec& input, int) { return IsFloatingPoint(input.type) ? 2 : 1; });
  for (const int rank : {2, 1, 3, 0, 4}) add([&](const TensorSpec&, int) { return rank; });
  for (int mix = 1; open <= kMostMixedRanks && mix < 1 << open; ++mix)
    add([&](const TensorSpec&, int index) { return 1 + (mix >> index & 1); });
  return forms;
}

InputForm WithOwnNames(InputForm form) {
  ForEachVaryingAxis(
      form, [&](int input, int axis) { form[input].axes[axis].name = OwnName(form[input], axis); });
  return form;
}

InputForm WithOnesFrom(int first_axis, InputForm form) {
  ForEachVaryingAxis(form, [&](int input, int axis) {
    if (axis >= first_axis) form[input].axes[axis] = {.size = 1};
  });
  return form;
}

bool SqueezesWithoutAxes(const graph::OnnxNode& node) {
  return node.op == "Squeeze" && node.attributes.empty() &&
         (node.inputs.size() < 2 || node.inputs[1] == graph::kAbsent);
}

// Finds each axis name that is at fault and stands for different lengths in `inputs`, and gives
// every axis of that name a unique name. Returns whether anything changed.
bool SeparateNames(absl::Span<const Tensor> inputs, absl::FunctionRef<bool(int, int)> is_at_fault,
                   InputForm& form) {
  std::map<std::string, std::set<int64_t>> lengths;
  std::set<std::string> at_fault;
  ForEachVaryingAxis(form, [&](int input, int axis) {
    const std::string& name = form[input].axes[axis].name;
    lengths[name].insert(inputs[input].shape()[axis]);
    if (is_at_fault(input, axis)) at_fault.insert(name);
  });
  bool changed = false;
  ForEachVaryingAxis(form, [&](int input, int axis) {
    std::string& name = form[input].axes[axis].name;
    if (!at_fault.contains(name) || lengths[name].size() == 1) return;
    changed |= std::exchange(name, OwnName(form[input], axis)) != name;
  });
  return changed;
}

}  // namespace

std::string KeyOf(absl::Span<const TensorSpec> form) {
  std::string key;
  for (const TensorSpec& spec : form) {
    absl::StrAppend(&key, ";", spec.name.size(), ":", spec.name, NameOf(spec.type));
    for (const AxisSpec& axis : spec.axes)
      absl::StrAppend(&key, ",", axis.size.value_or(-1), ":", axis.name.size(), ":", axis.name);
  }
  return key;
}

void SetRank(int rank, TensorSpec& input) {
  input.any_rank = false;
  input.axes.clear();
  for (int axis = 0; axis < rank; ++axis) input.axes.push_back({.name = OwnName(input, axis)});
}

absl::StatusOr<InputForm> FindUsualForm(const InputForm& declared, const graph::OnnxModel& model,
                                        absl::FunctionRef<absl::Status(const InputForm&)> compile) {
  const std::vector<InputForm> ranked = GuessRanks(declared);
  std::vector<InputForm> forms = ranked;
  forms.push_back(WithOwnNames(ranked.front()));
  // A Squeeze without axes removes only axes of length 1, so the graph may be valid only if some
  // varying axes have that length.
  if (std::ranges::any_of(model.graph.nodes, SqueezesWithoutAxes)) {
    for (const int first_axis : {2, 1, 0})
      forms.push_back(WithOnesFrom(first_axis, ranked.front()));
  }
  absl::Status first_failure;
  std::set<std::string> tried;
  for (InputForm& form : forms) {
    if (!tried.insert(KeyOf(form)).second) continue;
    const absl::Status status = compile(form);
    if (status.ok()) return std::move(form);
    first_failure.Update(status);
    if (!absl::IsInvalidArgument(first_failure)) break;
  }
  return first_failure;
}

bool NarrowForm(absl::Span<const Tensor> inputs, const program::Misfit* misfit, InputForm& form) {
  const auto is_at_fault = [&](int input, int axis) {
    return misfit == nullptr || misfit->axes.contains({input, axis});
  };
  const auto is_one = [&](int input, int axis) { return inputs[input].shape()[axis] == 1; };
  const auto fix = [&](auto is_chosen) {
    bool changed = false;
    ForEachVaryingAxis(form, [&](int input, int axis) {
      if (!is_chosen(input, axis)) return;
      form[input].axes[axis] = {.size = inputs[input].shape()[axis]};
      changed = true;
    });
    return changed;
  };
  // A length of 1 on another axis may have changed a rank, and so what the graph requires of the
  // axes at fault.
  const bool suspects_any_one = misfit != nullptr && !misfit->breaks_assumption;
  return SeparateNames(inputs, is_at_fault, form) || fix([&](int input, int axis) {
           return is_at_fault(input, axis) && is_one(input, axis);
         }) ||
         (suspects_any_one && fix(is_one)) || fix(is_at_fault) ||
         fix([](int, int) { return true; });
}

void ApplyForm(const InputForm& form, graph::OnnxModel& model) {
  model.inputs = form;
  for (size_t i = model.graph.inputs.size(); i < form.size(); ++i) {
    const auto optional =
        std::ranges::find(model.optional_inputs, form[i].name,
                          [](const graph::OptionalInput& each) { return each.spec.name; });
    model.graph.inputs.push_back(optional->value);
    model.weights.erase(form[i].name);
    model.other_weights.erase(form[i].name);
  }
}

}  // namespace larder
