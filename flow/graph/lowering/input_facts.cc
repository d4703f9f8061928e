#include "flow/graph/lowering/input_facts.h"

#include <optional>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/graph/lowering/batch_axes.h"
#include "flow/graph/lowering/float_ids.h"
#include "flow/graph/lowering/independent_rows.h"
#include "flow/graph/lowering/lookup_origin.h"
#include "flow/graph/lowering/offsets_views.h"
#include "flow/graph/lowering/row_axes.h"

namespace larder::graph {
namespace {

std::vector<BagSpec> FindBags(const Graph& graph) {
  const LookupOrigins origins(graph);
  Signature found;
  for (const NodeId id : InputsOf(graph)) {
    const Node& input = graph.nodes[id];
    found.inputs.push_back({.type = input.type, .row_axis = EntryAxisOf(input)});
    for (const Dim& length : input.shape) found.inputs.back().axes.push_back({length.constant()});
  }
  std::set<std::tuple<int, int, int, bool>> known;
  for (const Node& node : graph.nodes) {
    if (!node.Is<LookupOp>()) continue;
    for (const BagSpec& bag : origins.Of(node).bags) {
      if (known.emplace(bag.values, bag.offsets, bag.line, bag.holds_lengths).second)
        found.bags.push_back(bag);
    }
  }
  std::vector<BagSpec> bags = found.bags;
  std::erase_if(bags, [&](const BagSpec& bag) { return !HasWholeOffsets(found, bag); });
  return bags;
}

absl::Status CheckMergeable(const Graph& graph, const RowAxes& row_axes) {
  const std::vector<NodeId> inputs = InputsOf(graph);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Node& input = graph.nodes[inputs[i]];
    const std::optional<int> axis = row_axes[i];
    if (!axis.has_value() || input.shape[*axis].symbol() != nullptr) continue;
    return absl::FailedPreconditionError(absl::StrCat(input.origin, " has a fixed number of rows"));
  }
  return absl::OkStatus();
}

absl::Status ProveRows(Graph graph, absl::Span<const BagSpec> bags, const RowAxes& row_axes,
                       program::Program& program) {
  LARDER_ASSIGN_OR_RETURN(const BatchAxes axes, BatchAxes::Find(bags, row_axes, graph));
  LARDER_RETURN_IF_ERROR(ProveIndependentRows(graph, axes));
  program.set_splittable_rows(true);
  program.set_squeezes_one_row(axes.squeezes_one_row);
  return absl::OkStatus();
}

}  // namespace

void WriteInputFacts(const Graph& graph, program::Program& program) {
  const std::vector<BagSpec> bags = FindBags(graph);
  program.clear_bags();
  for (const BagSpec& spec : bags) {
    program::Bag& bag = *program.add_bags();
    bag.set_offsets(spec.offsets);
    bag.set_values(spec.values);
    bag.set_has_end(spec.has_end);
    bag.set_holds_lengths(spec.holds_lengths);
    bag.set_line(spec.line);
  }

  program.clear_splittable_rows();
  program.clear_squeezes_one_row();
  const RowAxesGuesses guesses = FindRowAxes(graph, bags);
  RowAxes row_axes = guesses.unproved;
  absl::Status verdict;
  for (const RowAxes& candidate : guesses.candidates) {
    const absl::Status proof = ProveRows(graph, bags, candidate, program);
    if (proof.ok()) {
      row_axes = candidate;
      verdict = CheckMergeable(graph, row_axes);
      break;
    }
    if (verdict.ok() || candidate == guesses.unproved) verdict = proof;
  }
  program.set_independent_rows(verdict.ok());
  program.set_row_dependence(verdict.message());

  const std::vector<std::vector<bool>> ids = FindFloatIds(graph);
  size_t input = 0;
  for (program::Buffer& buffer : *program.mutable_buffers()) {
    if (buffer.kind() != program::Buffer::INPUT || input == ids.size()) continue;
    buffer.set_row_axis(row_axes[input].value_or(-1));
    buffer.mutable_holds_ids()->Assign(ids[input].begin(), ids[input].end());
    ++input;
  }
}

}  // namespace larder::graph
