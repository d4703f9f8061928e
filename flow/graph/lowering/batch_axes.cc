#include "flow/graph/lowering/batch_axes.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/graph/symbols.h"

namespace larder::graph {
namespace {

using Replacements = std::map<std::string, Dim>;

enum class Role : uint8_t { kShared, kRows, kValues, kStarts, kBounds };

struct Input {
  const Dim& length() const { return node->shape[axis]; }

  NodeId id = 0;
  const Node* node = nullptr;
  Role role = Role::kShared;
  int axis = 0;
};

absl::Status Refuse(const Input& input, std::string_view cause) {
  return absl::FailedPreconditionError(absl::StrCat(input.node->origin, " ", cause));
}

absl::Status MarkBags(absl::Span<const BagSpec> bags, std::vector<Input>& inputs, BatchAxes& axes) {
  for (const BagSpec& bag : bags) {
    const Role offsets = bag.has_end ? Role::kBounds : Role::kStarts;
    const Dim& values = inputs[bag.values].length();
    if (values.symbol() == nullptr) return Refuse(inputs[bag.values], "has a fixed length");
    const Dim& indexed =
        axes.offsets.try_emplace({inputs[bag.offsets].id, bag.holds_lengths, bag.line}, values)
            .first->second;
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

// Sets `axes.rows`. Returns the length that each row axis's symbol has, in terms of `axes.rows`,
// when all inputs have the same number of rows.
absl::StatusOr<Replacements> FindRows(const std::vector<Input>& inputs, BatchAxes& axes) {
  auto first = std::ranges::find_if(inputs, [](const Input& input) {
    return input.role == Role::kRows || input.role == Role::kStarts;
  });
  if (first == inputs.end()) first = std::ranges::find(inputs, Role::kBounds, &Input::role);
  if (first == inputs.end()) return absl::FailedPreconditionError("no input has rows");
  axes.rows = first->length();
  if (first->role == Role::kBounds && axes.has_fixed_rows()) axes.rows = axes.rows - 1;
  if (ProvablyAtMost(axes.rows, 0)) return Refuse(*first, "has no rows");

  Replacements lengths;
  for (const Input& input : inputs) {
    if (input.role == Role::kValues || input.role == Role::kShared) continue;
    const std::string* symbol = input.length().symbol();
    if (symbol != nullptr && axes.symbols.contains(*symbol))
      return Refuse(input, "must be as long as a bag's values");
    const Dim needed = input.role == Role::kBounds ? axes.rows + 1 : axes.rows;
    const Dim& length =
        symbol == nullptr ? input.length() : lengths.emplace(*symbol, needed).first->second;
    if (length != needed)
      return Refuse(input, absl::StrCat("cannot have as many rows as ", first->node->origin));
  }
  if (!axes.has_fixed_rows()) axes.symbols.insert(*axes.rows.symbol());
  return lengths;
}

// Simplifies `dim` for a batch of at least `least` rows. Formulas assume only that a symbol is 0 or
// more, so the rows are temporarily replaced by `rows + least`.
Dim Simplify(const Dim& dim, const Replacements& lengths, const Dim& rows, int64_t least = 1) {
  Dim in_rows = Substitute(dim, lengths);
  if (rows.symbol() == nullptr) return in_rows;
  const Dim from_least = Substitute(in_rows, {{*rows.symbol(), rows + least}});
  return Substitute(from_least, {{*rows.symbol(), rows - least}});
}

absl::Status CheckRequirements(const Graph& graph, const Replacements& lengths, BatchAxes& axes) {
  for (const auto& [sizes, requirement] : graph.requirements) {
    // Inputs that break this assumption get another graph, which has its own proof.
    if (requirement.kind == Requirement::Kind::kAssumedForLengths) continue;
    const Dim difference = Simplify(sizes.first - sizes.second, lengths, axes.rows);
    if (difference == 0) continue;
    if (requirement.kind == Requirement::Kind::kAssumedForRank) {
      if (Simplify(difference, {}, axes.rows, /*least=*/2) != 0)
        return absl::FailedPreconditionError(requirement.complaint);
      axes.squeezes_one_row = true;
      continue;
    }
    // A difference that is proportional to the number of rows is zero for every number of rows, or
    // for none, so it is acceptable.
    if (Mentions({difference}, axes.symbols) &&
        Mentions({FloorDivide(difference, axes.rows)}, axes.symbols)) {
      return absl::FailedPreconditionError(
          absl::StrCat("some sizes of the batch are refused, by ", requirement.complaint));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<BatchAxes> BatchAxes::Find(absl::Span<const BagSpec> bags, const RowAxes& row_axes,
                                          Graph& graph) {
  BatchAxes axes;
  std::vector<Input> inputs;
  for (const NodeId id : InputsOf(graph)) {
    const std::optional<int> axis = row_axes[inputs.size()];
    inputs.push_back(
        {id, &graph.nodes[id], axis.has_value() ? Role::kRows : Role::kShared, axis.value_or(0)});
    if (axis.has_value()) axes.inputs[id] = *axis;
  }
  LARDER_RETURN_IF_ERROR(MarkBags(bags, inputs, axes));
  LARDER_ASSIGN_OR_RETURN(const Replacements lengths, FindRows(inputs, axes));
  RewriteFormulas([&](const Dim& dim) { return Simplify(dim, lengths, axes.rows); }, graph);
  for (const Input& input : inputs) {
    Dims others = input.node->shape;
    if (input.role != Role::kShared) others.erase(others.begin() + input.axis);
    if (Mentions(others, axes.symbols))
      return Refuse(input, "has an axis besides its rows that grows with the batch");
  }
  LARDER_RETURN_IF_ERROR(CheckRequirements(graph, lengths, axes));
  return axes;
}

}  // namespace larder::graph
