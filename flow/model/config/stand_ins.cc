#include "flow/model/config/stand_ins.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/status.h"
#include "flow/graph/onnx/is_one_of.h"
#include "flow/model/config/weight_elements.h"

namespace larder {
namespace {

using graph::IsOneOf;
using graph::OnnxNode;
using graph::ValueId;
using graph::Weight;

constexpr size_t kLargestSearchedTable = size_t{16} << 20;
// A larger constant cannot be a row count, and sums of such constants could overflow.
constexpr int64_t kLargestRowCount = int64_t{1} << 40;

// Which node makes each value, over the main graph and all subgraphs.
class Producers {
 public:
  explicit Producers(const graph::OnnxModel& model) : model_(model) { Add(model.graph); }

  const OnnxNode* Of(ValueId value) const {
    const auto found = producers_.find(value);
    return found == producers_.end() ? nullptr : found->second;
  }

  // The name of the value that `value` is only a cast or a reshaping of.
  const std::string& OriginOf(ValueId value) const {
    while (const OnnxNode* const node = Of(value)) {
      if (!IsOneOf(*node, {"Identity", "Cast", "CastLike", "Reshape", "Unsqueeze", "Expand"}) ||
          node->inputs.empty() || node->inputs[0] == graph::kAbsent) {
        break;
      }
      value = node->inputs[0];
    }
    return model_.names[value];
  }

  // The ids of each Gather from the table.
  std::vector<ValueId> IdsOf(const std::string& table) const {
    std::vector<ValueId> ids;
    for (const auto& [value, node] : producers_) {
      if (node->op == "Gather" && node->inputs.size() == 2 && node->inputs[0] != graph::kAbsent &&
          OriginOf(node->inputs[0]) == table) {
        ids.push_back(node->inputs[1]);
      }
    }
    return ids;
  }

  std::vector<const OnnxNode*> NodesOf(std::string_view op) const {
    std::vector<const OnnxNode*> nodes;
    for (const auto& [value, node] : producers_) {
      if (node->op == op) nodes.push_back(node);
    }
    return nodes;
  }

  // The value of the node's input, if that is one constant integer that could count rows.
  absl::StatusOr<std::optional<int64_t>> Constant(const OnnxNode& node, size_t input) const {
    if (input >= node.inputs.size() || node.inputs[input] == graph::kAbsent) return std::nullopt;
    const auto found = model_.weights.find(OriginOf(node.inputs[input]));
    if (found == model_.weights.end()) return std::nullopt;
    const Weight& weight = found->second;
    if ((weight.type != DType::kInt64 && weight.type != DType::kInt32) ||
        weight.size != SizeOf(weight.type)) {
      return std::nullopt;
    }
    int64_t wide = 0;
    int32_t narrow = 0;
    const bool is_wide = weight.type == DType::kInt64;
    LARDER_RETURN_IF_ERROR(is_wide ? weight.Read(&wide) : weight.Read(&narrow));
    if (wide < -kLargestRowCount || wide > kLargestRowCount) return std::nullopt;
    return is_wide ? wide : narrow;
  }

 private:
  void Add(const graph::OnnxGraph& graph) {
    for (const OnnxNode& node : graph.nodes) {
      for (const ValueId output : node.outputs) {
        if (output != graph::kAbsent) producers_[output] = &node;
      }
      for (const auto& [name, attribute] : node.attributes) {
        if (const auto* inner = std::get_if<std::shared_ptr<graph::OnnxGraph>>(&attribute))
          Add(**inner);
      }
    }
  }

  const graph::OnnxModel& model_;
  std::map<ValueId, const OnnxNode*> producers_;
};

bool IsRangeCheck(const OnnxNode& node) {
  return IsOneOf(node, {"Less", "LessOrEqual", "Greater", "GreaterOrEqual"});
}

// The n for which the node confines ids to [0, n), or tests for that.
absl::StatusOr<std::optional<int64_t>> LimitOf(const OnnxNode& node, const Producers& producers) {
  LARDER_ASSIGN_OR_RETURN(const std::optional<int64_t> bound,
                          producers.Constant(node, node.op == "Clip" ? 2 : 1));
  // A comparison with 0 or 1 finds padding, whatever the table's size is.
  if (!bound.has_value() || (IsRangeCheck(node) && *bound <= 1)) return std::nullopt;
  if (IsOneOf(node, {"Mod", "Less", "GreaterOrEqual"})) return bound;
  if (IsOneOf(node, {"Clip", "Min", "LessOrEqual", "Greater"})) return *bound + 1;
  return std::nullopt;
}

// What the node adds to the ids that pass through it. Unset if it may change them in another way.
absl::StatusOr<std::optional<int64_t>> ShiftOf(const OnnxNode& node, const Producers& producers) {
  if (IsOneOf(node, {"Identity", "Cast", "CastLike", "Reshape", "Flatten", "Squeeze", "Unsqueeze",
                     "Expand", "Transpose", "Concat", "Slice", "Split", "Gather", "Where", "Clip",
                     "Max", "Abs"})) {
    return 0;
  }
  if (!IsOneOf(node, {"Add", "Sub"})) return std::nullopt;
  LARDER_ASSIGN_OR_RETURN(const std::optional<int64_t> second, producers.Constant(node, 1));
  if (second.has_value()) return node.op == "Add" ? *second : -*second;
  if (node.op == "Add") return producers.Constant(node, 0);
  return std::nullopt;
}

// Whether a limit seems to come from the stand-in's `rows`. `shift` is the constant that is added
// to the limited ids before the lookup. If `shift` is unknown, the ids may still reach any row, so
// only a limit of `rows` or `rows` - 1 counts.
bool FollowsStandIn(int64_t limit, std::optional<int64_t> shift, int64_t rows,
                    std::optional<int64_t> stored_rows) {
  const int64_t reach = limit + shift.value_or(0);
  if (stored_rows.has_value() &&
      (reach == *stored_rows || (reach < *stored_rows && *stored_rows <= rows)))
    return false;
  return limit == rows || limit == rows - 1 ||
         (shift.has_value() && reach >= rows / 2 && reach <= rows);
}

// The inputs whose values, and not only whose positions or sizes, reach the node's result.
std::vector<ValueId> ValueInputsOf(const OnnxNode& node) {
  if (node.inputs.empty() || IsOneOf(node, {"Shape", "Size"})) return {};
  if (IsOneOf(node, {"Gather", "GatherElements", "GatherND", "Slice", "Split", "Reshape", "Expand",
                     "Tile", "Compress"})) {
    return {node.inputs[0]};
  }
  return node.inputs;
}

// Returns `pending`, and every value whose ids reach `pending` unchanged.
absl::StatusOr<std::set<ValueId>> SourcesOf(std::vector<ValueId> pending,
                                            const Producers& producers) {
  std::set<ValueId> sources;
  while (!pending.empty()) {
    const ValueId value = pending.back();
    pending.pop_back();
    if (value == graph::kAbsent || !sources.insert(value).second) continue;
    const OnnxNode* const node = producers.Of(value);
    if (node == nullptr) continue;
    LARDER_ASSIGN_OR_RETURN(const std::optional<int64_t> shift, ShiftOf(*node, producers));
    if (shift == 0) std::ranges::copy(ValueInputsOf(*node), std::back_inserter(pending));
  }
  return sources;
}

// The label of a node that compares the ids with `id`.
absl::StatusOr<std::string> FindTestFor(int64_t id, const std::vector<ValueId>& ids,
                                        const Producers& producers) {
  LARDER_ASSIGN_OR_RETURN(const std::set<ValueId> looked_up, SourcesOf(ids, producers));
  for (const OnnxNode* const node : producers.NodesOf("Equal")) {
    for (size_t side = 0; node->inputs.size() == 2 && side < 2; ++side) {
      LARDER_ASSIGN_OR_RETURN(const std::optional<int64_t> constant,
                              producers.Constant(*node, side));
      if (constant != id) continue;
      LARDER_ASSIGN_OR_RETURN(const std::set<ValueId> compared,
                              SourcesOf({node->inputs[1 - side]}, producers));
      if (std::ranges::any_of(compared, [&](ValueId value) { return looked_up.contains(value); }))
        return node->Label();
    }
  }
  return "";
}

absl::StatusOr<bool> IsTransposed(const Weight& table, const Weight& other) {
  const int64_t rows = table.shape[0];
  const int64_t width = table.shape[1];
  std::string compared;
  for (const int64_t row : std::set<int64_t>{0, rows / 2, rows - 1}) {
    LARDER_ASSIGN_OR_RETURN(const std::string own, ReadElements(table, row * width, width));
    std::string column;
    for (int64_t i = 0; i < width; ++i) {
      LARDER_ASSIGN_OR_RETURN(const std::string element, ReadElements(other, i * rows + row, 1));
      column += element;
      if (!own.starts_with(column)) return false;
    }
    compared += own;
  }
  return Varies(compared, table.type);
}

}  // namespace

absl::StatusOr<std::string> FindUseOfRowCount(const graph::OnnxModel& model,
                                              const std::string& table,
                                              std::optional<int64_t> stored_rows) {
  const int64_t rows = model.weights.at(table).shape[0];
  if (stored_rows == rows) return "";
  const Producers producers(model);
  const std::vector<ValueId> looked_up = producers.IdsOf(table);
  // Each value is paired with the constant that is added to it on its way to the lookup, or with
  // nullopt if it changes in another way.
  std::vector<std::pair<ValueId, std::optional<int64_t>>> pending;
  for (const ValueId ids : looked_up) pending.emplace_back(ids, 0);
  std::set<std::pair<const OnnxNode*, bool>> seen;
  while (!pending.empty()) {
    const auto [value, shift] = pending.back();
    pending.pop_back();
    const OnnxNode* const node = producers.Of(value);
    if (node == nullptr || !seen.emplace(node, shift.has_value()).second) continue;
    LARDER_ASSIGN_OR_RETURN(const std::optional<int64_t> limit, LimitOf(*node, producers));
    if (limit.has_value() &&
        FollowsStandIn(*limit, IsRangeCheck(*node) ? std::nullopt : shift, rows, stored_rows)) {
      return node->Label();
    }
    LARDER_ASSIGN_OR_RETURN(const std::optional<int64_t> own, ShiftOf(*node, producers));
    std::optional<int64_t> total;
    if (shift.has_value() && own.has_value()) total = *shift + *own;
    for (const ValueId input : ValueInputsOf(*node)) pending.emplace_back(input, total);
  }
  // A padding_idx of -1 is exported as the last row's number. Ids 0 and 1 pad tables of any size.
  if (rows <= 2) return "";
  return FindTestFor(rows - 1, looked_up, producers);
}

absl::StatusOr<std::string> FindTransposedCopy(const graph::OnnxModel& model,
                                               const std::string& table) {
  const Weight& original = model.weights.at(table);
  if (original.size == 0) return "";
  const Shape turned = {original.shape[1], original.shape[0]};
  for (const auto& [name, other] : model.weights) {
    if (name == table || other.quantized || other.type != original.type || other.shape != turned)
      continue;
    LARDER_ASSIGN_OR_RETURN(const bool is_copy, IsTransposed(original, other));
    if (is_copy) return name;
  }
  return "";
}

absl::StatusOr<std::string> FindCopiedRows(const graph::OnnxModel& model,
                                           const std::string& table) {
  const Weight& original = model.weights.at(table);
  if (original.size == 0 || original.size > kLargestSearchedTable) return "";
  const int64_t width = original.shape[1];
  const size_t row_size = original.size / original.shape[0];
  LARDER_ASSIGN_OR_RETURN(const std::string bytes,
                          ReadElements(original, 0, original.shape[0] * width));
  std::set<std::string_view> rows;
  for (size_t at = 0; at < bytes.size(); at += row_size)
    rows.insert(std::string_view(bytes).substr(at, row_size));
  const Producers producers(model);
  for (const auto& [name, other] : model.weights) {
    if (name == table || other.quantized || other.type != original.type || other.shape.empty() ||
        other.shape.back() != width) {
      continue;
    }
    bool is_copy = true;
    bool varies = false;
    for (int64_t row = 0; is_copy && row * row_size < other.size; ++row) {
      LARDER_ASSIGN_OR_RETURN(const std::string own, ReadElements(other, row * width, width));
      is_copy = rows.contains(own);
      varies |= Varies(own, other.type);
    }
    if (is_copy && varies && producers.IdsOf(name).empty()) return name;
  }
  return "";
}

}  // namespace larder
