#include "flow/model/tables/tied_copies.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/graph/onnx/is_one_of.h"
#include "flow/model/config/weight_elements.h"

namespace larder {
namespace {

// A copy may lack any number of the table's last rows, or of its first rows. If it lacks both, it
// lacks at most this many of the first.
constexpr int64_t kMostSkippedRows = 16;
// The first opset in which a Slice's bounds are inputs.
constexpr int64_t kOpsetOfSliceInputs = 10;

// The float matrices among the weights, by how they are read.
class MatrixUses {
 public:
  explicit MatrixUses(const graph::OnnxModel& model) {
    for (graph::ValueId value = 0; value < std::ssize(model.names); ++value) {
      const auto found = model.weights.find(model.names[value]);
      if (found == model.weights.end()) continue;
      const graph::Weight& weight = found->second;
      if (weight.shape.size() == 2 && weight.quantized == nullptr &&
          (weight.type == DType::kFloat32 || weight.type == DType::kFloat16))
        sources_[value] = value;
    }
    Visit(model.graph);
  }

  const std::set<graph::ValueId>& gathered() const { return gathered_; }
  const std::set<graph::ValueId>& multiplied() const { return multiplied_; }

 private:
  void Visit(const graph::OnnxGraph& graph) {
    for (const graph::OnnxNode& node : graph.nodes) {
      for (const auto& [name, attribute] : node.attributes) {
        if (const auto* inner = std::get_if<std::shared_ptr<graph::OnnxGraph>>(&attribute))
          Visit(**inner);
      }
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        if (const auto source = sources_.find(node.inputs[i]); source != sources_.end())
          Note(node, i, source->second);
      }
    }
  }

  void Note(const graph::OnnxNode& node, size_t input, graph::ValueId matrix) {
    if (node.op.ends_with("MatMul") || node.op.ends_with("Gemm") ||
        graph::IsOneOf(node, {"Einsum", "Transpose"})) {
      multiplied_.insert(matrix);
    }
    if (input != 0) return;
    if (graph::IsOneOf(node, {"Identity", "Cast", "CastLike"}) && !node.outputs.empty())
      sources_[node.outputs[0]] = matrix;
    const auto axis = node.attributes.find("axis");
    const auto* number =
        axis == node.attributes.end() ? nullptr : std::get_if<int64_t>(&axis->second);
    if ((graph::IsOneOf(node, {"Gather", "GatherND"}) && (number == nullptr || *number % 2 == 0)))
      gathered_.insert(matrix);
  }

  std::map<graph::ValueId, graph::ValueId>
      sources_;  // The matrix that a value is, or is a cast of.
  std::set<graph::ValueId> gathered_;
  std::set<graph::ValueId> multiplied_;
};

// A copy is `rows` rows of `table`, from `first_row` on.
struct Tie {
  graph::ValueId table = 0;
  int64_t first_row = 0;
  int64_t rows = 0;
  bool transposed = false;
};

template <typename Bits>
bool IsColumnOf(const std::string& column, const std::string& block, int64_t index, int64_t width) {
  Bits differences = 0;
  for (size_t row = 0; row < column.size() / sizeof(Bits); ++row) {
    Bits a = 0;
    Bits b = 0;
    std::memcpy(&a, &column[row * sizeof(Bits)], sizeof(Bits));
    std::memcpy(&b, &block[(row * width + index) * sizeof(Bits)], sizeof(Bits));
    differences |= a ^ b;
  }
  return differences == 0;
}

// Compares every element. The blocks start small, since most candidates differ at once.
absl::StatusOr<bool> Holds(const Tie& tie, const graph::Weight& table, const graph::Weight& copy) {
  constexpr int64_t kBlockElements = 1 << 17;
  const int64_t width = table.shape[1];
  const auto is_column_of =
      table.type == DType::kFloat32 ? IsColumnOf<uint32_t> : IsColumnOf<uint16_t>;
  bool varies = false;
  for (int64_t row = 0, count = 0; row < tie.rows; row += count) {
    count = std::min({8 * count + 2, kBlockElements / width + 1, tie.rows - row});
    LARDER_ASSIGN_OR_RETURN(const std::string block,
                            ReadElements(table, (tie.first_row + row) * width, count * width));
    varies = varies || Varies(block, table.type);
    if (!tie.transposed) {
      LARDER_ASSIGN_OR_RETURN(const std::string same,
                              ReadElements(copy, row * width, count * width));
      if (same != block) return false;
    }
    for (int64_t i = 0; tie.transposed && i < width; ++i) {
      LARDER_ASSIGN_OR_RETURN(const std::string column,
                              ReadElements(copy, i * tie.rows + row, count));
      if (!is_column_of(column, block, i, width)) return false;
    }
  }
  return varies;
}

absl::StatusOr<std::optional<Tie>> FindTie(const graph::OnnxModel& model,
                                           graph::ValueId table_value, const graph::Weight& copy) {
  const graph::Weight& table = model.weights.at(model.names[table_value]);
  // A placeholder has no values.
  if (table.type != copy.type || table.size == 0) return std::nullopt;
  for (const bool transposed : {true, false}) {
    Tie tie = {
        .table = table_value, .rows = copy.shape[transposed ? 1 : 0], .transposed = transposed};
    const int64_t lacking = table.shape[0] - tie.rows;
    if (copy.shape[transposed ? 0 : 1] != table.shape[1] || lacking < 0 || lacking >= tie.rows ||
        (lacking > 0 && model.opset < kOpsetOfSliceInputs)) {
      continue;
    }
    for (; tie.first_row <= lacking; ++tie.first_row) {
      if (tie.first_row > kMostSkippedRows) tie.first_row = lacking;
      LARDER_ASSIGN_OR_RETURN(const bool holds, Holds(tie, table, copy));
      if (holds) return tie;
    }
  }
  return std::nullopt;
}

graph::ValueId AddValue(std::string name, graph::OnnxModel& model) {
  while (std::ranges::count(model.names, name) > 0) name += '_';
  model.names.push_back(std::move(name));
  return static_cast<graph::ValueId>(model.names.size() - 1);
}

graph::ValueId AddBound(std::string name, int64_t bound, graph::OnnxModel& model) {
  const graph::ValueId value = AddValue(std::move(name), model);
  model.weights[model.names[value]] = {.type = DType::kInt64,
                                       .shape = {1},
                                       .size = sizeof(bound),
                                       .bytes = std::make_shared<const std::string>(
                                           reinterpret_cast<const char*>(&bound), sizeof(bound))};
  return value;
}

void ReplaceCopy(graph::ValueId copy, const Tie& tie, graph::OnnxModel& model) {
  const std::string name = model.names[copy];
  model.weights.erase(name);
  std::vector<graph::OnnxNode> nodes;
  graph::ValueId rows = tie.table;
  if (tie.rows != model.weights.at(model.names[tie.table]).shape[0]) {
    rows = AddValue(name + ".rows", model);
    nodes.push_back({.op = "Slice",
                     .name = name,
                     .inputs = {tie.table, AddBound(name + ".start", tie.first_row, model),
                                AddBound(name + ".end", tie.first_row + tie.rows, model)},
                     .outputs = {rows}});
  }
  nodes.push_back({.op = tie.transposed ? "Transpose" : "Identity",
                   .name = name,
                   .inputs = {rows},
                   .outputs = {copy}});
  model.graph.nodes.insert(model.graph.nodes.begin(), nodes.begin(), nodes.end());
}

}  // namespace

absl::StatusOr<std::vector<std::string>> TieCopies(graph::OnnxModel& model) {
  const MatrixUses uses(model);
  // A caller may give an optional input other values, which must not reach the other weight.
  std::set<graph::ValueId> optional;
  for (const graph::OptionalInput& input : model.optional_inputs) optional.insert(input.value);
  std::vector<std::string> warnings;
  for (const graph::ValueId copy : uses.multiplied()) {
    if (uses.gathered().contains(copy) || optional.contains(copy)) continue;
    const graph::Weight& weight = model.weights.at(model.names[copy]);
    std::vector<Tie> ties;
    for (const graph::ValueId table : uses.gathered()) {
      if (weight.size == 0 || optional.contains(table)) continue;
      LARDER_ASSIGN_OR_RETURN(const std::optional<Tie> tie, FindTie(model, table, weight));
      if (tie.has_value()) ties.push_back(*tie);
    }
    if (ties.size() == 1) ReplaceCopy(copy, ties.front(), model);
    if (ties.size() <= 1) continue;
    warnings.push_back(absl::StrCat("weight '", model.names[copy], "' is a copy of both table '",
                                    model.names[ties[0].table], "' and table '",
                                    model.names[ties[1].table], "', so no update will reach it"));
  }
  return warnings;
}

}  // namespace larder
