#include "flow/graph/lowering/row_axes.h"

#include <algorithm>
#include <cstdint>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "flow/graph/lowering/offsets_views.h"
#include "flow/graph/symbols.h"

namespace larder::graph {
namespace {

using Lengths = std::set<Dim>;

bool Varies(const Dim& length) { return !length.constant().has_value(); }

int OffsetsAxisOf(const Graph& graph, absl::Span<const NodeId> inputs, const BagSpec& bag) {
  return EntryAxisOf(graph.nodes[inputs[bag.offsets]]).value_or(0);
}

// The first axes of all inputs but the values of bags. For stacked offsets, the axis of entries.
Dims FirstAxesOf(const Graph& graph, absl::Span<const NodeId> inputs,
                 absl::Span<const BagSpec> bags) {
  Dims lengths;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const Dims& shape = graph.nodes[inputs[i]].shape;
    if (shape.empty() || std::ranges::count(bags, i, &BagSpec::values) > 0) continue;
    const auto bag = std::ranges::find(bags, i, &BagSpec::offsets);
    const Dim& length = shape[bag == bags.end() ? 0 : OffsetsAxisOf(graph, inputs, *bag)];
    const bool has_fixed_end = bag != bags.end() && bag->has_end && !Varies(length);
    lengths.push_back(has_fixed_end ? length - 1 : length);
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

enum class Match : uint8_t { kFirstAxisOnly, kEarliestAxis, kEarliestLaterAxis };

RowAxes AxesOfLength(const Graph& graph, absl::Span<const NodeId> inputs, const Dim& rows,
                     Match match) {
  RowAxes axes;
  for (const NodeId input : inputs) {
    const Dims& shape = graph.nodes[input].shape;
    std::optional<int>& found = axes.emplace_back();
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (shape[axis] != rows || (axis > 0 && match == Match::kFirstAxisOnly)) continue;
      if (!found.has_value() || (found == 0 && match == Match::kEarliestLaterAxis)) found = axis;
    }
  }
  return axes;
}

// For a model that was exported for one batch size.
RowAxesGuesses FindFixedRowAxes(const Graph& graph, absl::Span<const NodeId> inputs,
                                const Dims& first_axes) {
  const Dims none;
  const Dims& result = graph.outputs.empty() ? none : graph.nodes[graph.outputs[0].node].shape;
  const auto match = [&](const Dim& rows, Match how) {
    return AxesOfLength(graph, inputs, rows, how);
  };
  const RowAxes nowhere(inputs.size());
  const RowAxes earliest = result.empty() ? nowhere : match(result[0], Match::kEarliestAxis);
  if (earliest == nowhere) {
    const RowAxes axes = first_axes.empty() ? nowhere : match(first_axes[0], Match::kFirstAxisOnly);
    return {{axes}, axes};
  }
  const RowAxes first = match(result[0], Match::kFirstAxisOnly);
  if (first == nowhere) return {{earliest}, earliest};
  // With a batch of one row every candidate would be proved, and an axis of length 1 is no evidence
  // of a batch axis.
  if (result[0] == 1) return {{first}, first};
  return {{earliest, first, match(result[0], Match::kEarliestLaterAxis)}, first};
}

bool IsNamedForBatch(const Dim& length) {
  return length.symbol() != nullptr && absl::StrContainsIgnoreCase(*length.symbol(), "batch");
}

// Whether a recurrent layer runs along `steps`, once for each of `length`.
bool CountsSequences(const Graph& graph, const Dim& length, const Dim& steps) {
  return Varies(length) && std::ranges::any_of(graph.nodes, [&](const Node& node) {
           if (!node.Is<RecurrentSpec>()) return false;
           const Dims& sequences = graph.nodes[node.inputs[0]].shape;
           return sequences[0] == length && sequences[1] == steps;
         });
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
      // If the input's first axis also appears in an output, it may be the batch axis, which the
      // graph has transposed.
      row_axis = IsAxisOfAnOutput(graph, shape[0]) ? 0 : axis - shape.begin();
    } else if (!shape.empty() && Varies(shape[0]) && (rows.empty() || uses[input] == 0)) {
      row_axis = 0;
    }
  }
  return axes;
}

}  // namespace

RowAxesGuesses FindRowAxes(const Graph& graph, absl::Span<const BagSpec> bags) {
  const std::vector<NodeId> inputs = InputsOf(graph);
  const Dims first_axes = FirstAxesOf(graph, inputs, bags);
  const Lengths rows = SymbolsOfRows(graph, first_axes);
  RowAxesGuesses guesses;
  if (rows.empty() && std::ranges::none_of(first_axes, Varies)) {
    guesses = FindFixedRowAxes(graph, inputs, first_axes);
  } else {
    guesses.unproved = FindVaryingRowAxes(graph, inputs, rows);
    guesses.candidates = {guesses.unproved};
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Dims& shape = graph.nodes[inputs[i]].shape;
    if (guesses.unproved[i] != 0) continue;
    auto batch = std::ranges::find_if(shape, IsNamedForBatch);
    if (batch == shape.end()) {
      batch = std::ranges::find_if(
          shape, [&](const Dim& length) { return CountsSequences(graph, length, shape[0]); });
    }
    if (batch != shape.end()) guesses.unproved[i] = batch - shape.begin();
  }
  for (const BagSpec& bag : bags) {
    const auto mark = [&](RowAxes& axes) {
      axes[bag.offsets] = OffsetsAxisOf(graph, inputs, bag);
      axes[bag.values] = 0;
    };
    std::ranges::for_each(guesses.candidates, mark);
    mark(guesses.unproved);
  }
  guesses.candidates.erase(std::ranges::unique(guesses.candidates).begin(),
                           guesses.candidates.end());
  return guesses;
}

}  // namespace larder::graph
