#include "flow/graph/lowering/row_axes.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "flow/graph/symbols.h"

namespace larder::graph {
namespace {

using Lengths = std::set<Dim>;

bool Varies(const Dim& length) { return !length.constant().has_value(); }

// The first axes of all inputs but the values of bags.
Dims FirstAxesOf(const Graph& graph, absl::Span<const NodeId> inputs,
                 absl::Span<const BagSpec> bags) {
  Dims lengths;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const Dims& shape = graph.nodes[inputs[i]].shape;
    if (shape.empty() || std::ranges::count(bags, i, &BagSpec::values) > 0) continue;
    const auto bag = std::ranges::find(bags, i, &BagSpec::offsets);
    const bool has_fixed_end = bag != bags.end() && bag->has_end && !Varies(shape[0]);
    lengths.push_back(has_fixed_end ? shape[0] - 1 : shape[0]);
  }
  return lengths;
}

// The symbols that the outputs' first axes are computed from, and the first axes of inputs that the
// graph ties to those. Empty if an output's first axis is known only at run time.
Lengths SymbolsOfRows(const Graph& graph, const Dims& first_axes) {
  std::set<std::string> symbols;
  for (const Output& output : graph.outputs) {
    const Node& node = graph.nodes[output.node];
    if (node.rank() == 0) continue;
    if (!FollowFromInputs({node.shape[0]})) return {};
    ForEachSymbol({node.shape[0]}, [&](const std::string& name) { symbols.insert(name); });
  }
  for (size_t known = 0; std::exchange(known, symbols.size()) != symbols.size();) {
    for (const auto& [sizes, requirement] : graph.requirements) {
      if (requirement.kind != Requirement::Kind::kNeeded ||
          !Mentions({sizes.first, sizes.second}, symbols)) {
        continue;
      }
      ForEachSymbol({sizes.first, sizes.second}, [&](const std::string& name) {
        if (std::ranges::count(first_axes, Dim::Symbol(name)) > 0) symbols.insert(name);
      });
    }
  }
  Lengths lengths;
  for (const std::string& name : symbols) lengths.insert(Dim::Symbol(name));
  return lengths;
}

// For a model that was exported for one batch size. A length may recur by chance, so later axes are
// searched only if no input starts with the outputs' number of rows.
RowAxes FindFixedRowAxes(const Graph& graph, absl::Span<const NodeId> inputs,
                         const Dims& first_axes) {
  const Dims none;
  const Dims& result = graph.outputs.empty() ? none : graph.nodes[graph.outputs[0].node].shape;
  const auto find = [&](const Dim& rows, bool on_later_axes) {
    RowAxes axes;
    for (const NodeId input : inputs) {
      const Dims& shape = graph.nodes[input].shape;
      const auto axis = std::ranges::find(shape, rows);
      const bool found = axis != shape.end() && (on_later_axes || axis == shape.begin());
      axes.push_back(found ? std::optional<int>(axis - shape.begin()) : std::nullopt);
    }
    return axes;
  };
  if (!result.empty() && std::ranges::count(first_axes, result[0]) > 0)
    return find(result[0], false);
  if (!result.empty() && result[0] != 1) {
    RowAxes later = find(result[0], true);
    if (later != RowAxes(inputs.size())) return later;
  }
  return first_axes.empty() ? RowAxes(inputs.size()) : find(first_axes[0], false);
}

bool IsAxisOfAnOutput(const Graph& graph, const Dim& length) {
  return Varies(length) && std::ranges::any_of(graph.outputs, [&](const Output& output) {
           return std::ranges::count(graph.nodes[output.node].shape, length) > 0;
         });
}

RowAxes FindVaryingRowAxes(const Graph& graph, absl::Span<const NodeId> inputs,
                           const Lengths& rows) {
  const std::vector<int> uses = CountUses(graph);
  RowAxes axes;
  for (const NodeId input : inputs) {
    const Dims& shape = graph.nodes[input].shape;
    const auto axis =
        std::ranges::find_if(shape, [&](const Dim& length) { return rows.contains(length); });
    std::optional<int>& row_axis = axes.emplace_back();
    if (axis != shape.end()) {
      // If the outputs keep the first axis too, that may be the rows, which the graph has moved.
      row_axis = IsAxisOfAnOutput(graph, shape[0]) ? 0 : axis - shape.begin();
    } else if (!shape.empty() && Varies(shape[0]) && (rows.empty() || uses[input] == 0)) {
      row_axis = 0;
    }
  }
  return axes;
}

}  // namespace

RowAxes FindRowAxes(const Graph& graph, absl::Span<const BagSpec> bags) {
  const std::vector<NodeId> inputs = InputsOf(graph);
  const Dims first_axes = FirstAxesOf(graph, inputs, bags);
  const Lengths rows = SymbolsOfRows(graph, first_axes);
  RowAxes axes = rows.empty() && std::ranges::none_of(first_axes, Varies)
                     ? FindFixedRowAxes(graph, inputs, first_axes)
                     : FindVaryingRowAxes(graph, inputs, rows);
  for (const BagSpec& bag : bags) axes[bag.offsets] = axes[bag.values] = 0;
  return axes;
}

}  // namespace larder::graph
