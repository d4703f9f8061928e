#include "flow/graph/lowering/input_facts.h"

#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/graph/lowering/batch_axes.h"
#include "flow/graph/lowering/float_ids.h"
#include "flow/graph/lowering/independent_rows.h"
#include "flow/graph/lowering/lookup_origin.h"
#include "flow/graph/lowering/row_axes.h"

namespace larder::graph {
namespace {

std::vector<BagSpec> FindBags(const Graph& graph) {
  const LookupOrigins origins(graph);
  std::vector<BagSpec> bags;
  std::set<std::pair<int, int>> known;
  for (const Node& node : graph.nodes) {
    if (!node.Is<LookupOp>()) continue;
    for (const BagSpec& bag : origins.Of(node).bags) {
      if (known.emplace(bag.values, bag.offsets).second) bags.push_back(bag);
    }
  }
  return bags;
}

// Requests are merged by joining the first axes of all their inputs.
absl::Status CheckMergeable(const Graph& graph, const RowAxes& row_axes) {
  const std::vector<NodeId> inputs = InputsOf(graph);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Node& input = graph.nodes[inputs[i]];
    if (row_axes[i] == 0 && input.shape[0].symbol() != nullptr) continue;
    return absl::FailedPreconditionError(
        absl::StrCat(input.origin, " has no first axis that varies with the rows"));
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
