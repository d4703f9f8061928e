#include "flow/graph/lowering/batch_axes.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/graph/symbols.h"

namespace larder::graph {
namespace {

using Replacements = std::map<std::string, Dim>;

enum class Role : uint8_t { kRows, kValues, kStarts, kBounds };

struct Input {
  NodeId id = 0;
  const Node* node = nullptr;
  Role role = Role::kRows;
};

absl::Status Refuse(const Input& input, std::string_view cause) {
  return absl::FailedPreconditionError(absl::StrCat(input.node->origin, " ", cause));
}

absl::StatusOr<std::vector<Input>> InputsOf(const Graph& graph) {
  std::vector<Input> inputs;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph.nodes[id];
    if (!node.Is<InputOp>()) continue;
    inputs.push_back({id, &node});
    if (node.rank() == 0 || node.shape[0].symbol() == nullptr)
      return Refuse(inputs.back(), "has no first axis that varies");
  }
  return inputs;
}

absl::Status MarkBags(absl::Span<const BagSpec> bags, std::vector<Input>& inputs, BatchAxes& axes) {
  for (const BagSpec& bag : bags) {
    const Role offsets = bag.has_end ? Role::kBounds : Role::kStarts;
    const Dim& values = inputs[bag.values].node->shape[0];
    const Dim& indexed = axes.offsets.try_emplace(inputs[bag.offsets].id, values).first->second;
    for (const auto& [position, role] :
         {std::pair(bag.values, Role::kValues), std::pair(bag.offsets, offsets)}) {
      Input& input = inputs[position];
      if (indexed != values || (input.role != Role::kRows && input.role != role))
        return Refuse(input, "belongs to bags in more than one way");
      input.role = role;
    }
    axes.symbols.insert(*values.symbol());
  }
  return absl::OkStatus();
}

// Returns what the lengths of offsets with an end stand for.
absl::StatusOr<Replacements> FindRows(const std::vector<Input>& inputs, BatchAxes& axes) {
  auto first = std::ranges::find_if(inputs, [](const Input& input) {
    return input.role == Role::kRows || input.role == Role::kStarts;
  });
  if (first == inputs.end()) first = std::ranges::find(inputs, Role::kBounds, &Input::role);
  if (first == inputs.end()) return absl::FailedPreconditionError("no input has rows");
  axes.rows = first->node->shape[0];

  Replacements ends;
  for (const Input& input : inputs) {
    if (input.role == Role::kValues) continue;
    const Dim& length = input.node->shape[0];
    if (axes.symbols.contains(*length.symbol()))
      return Refuse(input, "must be as long as a bag's values");
    if (input.role == Role::kBounds && (first->role == Role::kBounds || length != axes.rows)) {
      ends.emplace(*length.symbol(), axes.rows + 1);
    } else if (input.role == Role::kBounds || length != axes.rows) {
      return Refuse(input, absl::StrCat("need not have as many rows as ", first->node->origin));
    }
  }
  axes.symbols.insert(*axes.rows.symbol());
  return ends;
}

// Formulas take a length to be 0 or more, so counting the rows from 1 for a moment simplifies them
// for a request that has some.
Dim Simplify(const Dim& dim, const Replacements& ends, const Dim& rows) {
  const Dim from_one = Substitute(Substitute(dim, ends), {{*rows.symbol(), rows + 1}});
  return Substitute(from_one, {{*rows.symbol(), rows - 1}});
}

void Rewrite(const Replacements& ends, const Dim& rows, Graph& graph) {
  const auto rewrite = [&](Dims& dims) {
    for (Dim& dim : dims) dim = Simplify(dim, ends, rows);
  };
  for (Node& node : graph.nodes) {
    rewrite(node.shape);
    if (auto* sizes = std::get_if<SizesOp>(&node.op)) rewrite(sizes->values);
    if (auto* slice = std::get_if<SliceOp>(&node.op)) rewrite(slice->starts);
  }
}

}  // namespace

absl::StatusOr<BatchAxes> BatchAxes::Find(absl::Span<const BagSpec> bags, Graph& graph) {
  BatchAxes axes;
  LARDER_ASSIGN_OR_RETURN(std::vector<Input> inputs, InputsOf(graph));
  LARDER_RETURN_IF_ERROR(MarkBags(bags, inputs, axes));
  LARDER_ASSIGN_OR_RETURN(const Replacements ends, FindRows(inputs, axes));
  Rewrite(ends, axes.rows, graph);
  for (const Input& input : inputs) {
    if (Mentions(absl::MakeConstSpan(input.node->shape).subspan(1), axes.symbols))
      return Refuse(input, "has a later axis that grows with the batch");
  }
  for (const auto& [sizes, complaint] : graph.requirements) {
    // A difference of so much for each row is zero for every number of rows, or for none.
    const Dim difference = Simplify(sizes.first - sizes.second, ends, axes.rows);
    if (Mentions({difference}, axes.symbols) &&
        Mentions({FloorDivide(difference, axes.rows)}, axes.symbols)) {
      return absl::FailedPreconditionError(
          absl::StrCat("some sizes of the batch are refused, by ", complaint));
    }
  }
  return axes;
}

}  // namespace larder::graph
