// Work is ordered by level. The graph's nodes of level n run first, and then the foreign nodes of
// level n, whose results are inputs of level n + 1. Pieces are cut from the last to the first, so
// that the values which later pieces need from a piece are known when that piece is cut.

#include "flow/graph/plan/split.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flow/graph/symbols.h"

namespace larder::graph {
namespace {

void ForEachSymbolOf(const Node& node, SymbolVisitor visit) {
  ForEachSymbol(node.shape, visit);
  if (const auto* sizes = node.As<SizesOp>()) ForEachSymbol(sizes->values, visit);
  if (const auto* slice = node.As<SliceOp>()) ForEachSymbol(slice->starts, visit);
}

// Whether the node is repeated in each piece that needs it, because that costs less than passing
// its value between pieces.
bool IsFree(const Node& node) { return node.constant || node.IsView() || node.Is<SizesOp>(); }

NodeId Append(Node node, Graph& graph) {
  graph.nodes.push_back(std::move(node));
  return graph.size() - 1;
}

class Splitter {
 public:
  Splitter(const MixedGraph& mixed, const OnnxModel& model)
      : mixed_(mixed), graph_(mixed.graph), model_(model) {
    for (const auto& [id, value] : mixed.received) {
      ForEachSymbolOf(graph_.nodes[id],
                      [&](const std::string& name) { symbol_sources_.emplace(name, id); });
    }
    for (const ForeignNode& node : mixed.foreign) {
      int level = 0;
      for (const ValueId read : node.reads) level = std::max(level, LevelOf(SourceOf(read, mixed)));
      for (const ValueId output : node.node.outputs) result_levels_[output] = level;
      foreign_by_level_.resize(std::max<size_t>(foreign_by_level_.size(), level + 1));
      foreign_by_level_[level].push_back(&node);
    }
    FindLevelsBelow(graph_.size());
    for (const ValueId output : mixed.outputs) wanted_.insert(SourceOf(output, mixed));
  }

  std::vector<Piece> Run() && {
    std::vector<Piece> pieces;
    for (int level = static_cast<int>(foreign_by_level_.size()); level >= 0; --level) {
      Piece native = CutGraph(level);
      if (level == 0 || !native.inputs.empty() || !native.outputs.empty())
        pieces.push_back(std::move(native));
      if (level == 0) break;
      if (Piece foreign = CutForeign(level - 1); !foreign.outputs.empty())
        pieces.push_back(std::move(foreign));
    }
    std::ranges::reverse(pieces);
    return pieces;
  }

 private:
  int LevelOf(BoundaryValue source) {
    if (!source.is_node) return result_levels_.contains(source.id) ? result_levels_[source.id] : 0;
    FindLevelsBelow(source.id + 1);
    return levels_[source.id];
  }

  void FindLevelsBelow(NodeId end) {
    for (NodeId id = static_cast<NodeId>(levels_.size()); id < end; ++id) {
      const Node& node = graph_.nodes[id];
      int& level = levels_.emplace_back();
      if (node.Is<InputOp>()) {
        const auto result = result_levels_.find(mixed_.received.at(id));
        if (result != result_levels_.end()) level = result->second + 1;
        continue;
      }
      for (const NodeId input : node.inputs) level = std::max(level, levels_[input]);
      ForEachSymbolOf(
          node, [&](const std::string& name) { level = std::max(level, LevelOfSymbol(name)); });
    }
  }

  // A dead node may have symbols that no input gives.
  int LevelOfSymbol(const std::string& name) const {
    const auto source = symbol_sources_.find(name);
    return source == symbol_sources_.end() ? 0 : levels_[source->second];
  }

  Piece CutForeign(int level) {
    ForeignPiece work;
    std::set<ValueId> reads;
    for (const ForeignNode* node : std::views::reverse(foreign_by_level_[level])) {
      bool live = false;
      for (const ValueId output : node->node.outputs) {
        live |= reads.erase(output) > 0;
        if (!wanted_.contains({.id = output})) continue;
        work.outputs.push_back(output);
        live = true;
      }
      if (!live) continue;
      work.nodes.push_back(node);
      reads.insert(node->reads.begin(), node->reads.end());
    }
    std::ranges::reverse(work.nodes);
    std::ranges::sort(work.outputs);
    work.inputs.assign(reads.begin(), reads.end());

    Piece piece;
    for (const ValueId input : work.inputs) piece.inputs.push_back(SourceOf(input, mixed_));
    for (const ValueId output : work.outputs) piece.outputs.push_back({.id = output});
    wanted_.insert(piece.inputs.begin(), piece.inputs.end());
    piece.work = std::move(work);
    return piece;
  }

  bool ComesFromOutside(NodeId id, int level) const {
    const Node& node = graph_.nodes[id];
    return node.Is<InputOp>() || (levels_[id] < level && !IsFree(node));
  }

  Piece CutGraph(int level) {
    Piece piece;
    Graph& cut = std::get<Graph>(piece.work);
    std::vector<bool> needed(graph_.size());
    const auto need_symbol = [&](const std::string& name) {
      needed[symbol_sources_.at(name)] = true;
    };
    if (level == 0) std::fill_n(needed.begin(), model_.inputs.size(), true);
    for (const BoundaryValue& wanted : wanted_) {
      if (!wanted.is_node || levels_[wanted.id] != level) continue;
      piece.outputs.push_back(wanted);
      needed[wanted.id] = true;
    }
    for (const auto& [sizes, requirement] : graph_.requirements) {
      int earliest = 0;
      ForEachSymbol({sizes.first, sizes.second}, [&](const std::string& name) {
        earliest = std::max(earliest, LevelOfSymbol(name));
      });
      if (earliest != level) continue;
      cut.requirements.emplace(sizes, requirement);
      ForEachSymbol({sizes.first, sizes.second}, need_symbol);
    }
    for (NodeId id = graph_.size() - 1; id >= 0; --id) {
      if (!needed[id]) continue;
      // An input defines its own symbols. The first input that has those symbols may belong to a
      // later level, so it must not be pulled in.
      if (!graph_.nodes[id].Is<InputOp>()) ForEachSymbolOf(graph_.nodes[id], need_symbol);
      if (ComesFromOutside(id, level)) continue;
      for (const NodeId input : graph_.nodes[id].inputs) needed[input] = true;
    }

    std::vector<NodeId> copies(graph_.size());
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (!needed[id]) continue;
      if (ComesFromOutside(id, level)) {
        copies[id] = AddInput(id, piece);
        continue;
      }
      Node copy = graph_.nodes[id];
      for (NodeId& input : copy.inputs) input = copies[input];
      copies[id] = Append(std::move(copy), cut);
    }
    for (const BoundaryValue& output : piece.outputs)
      cut.outputs.push_back({NameOfNode(output.id), copies[output.id]});
    wanted_.insert(piece.inputs.begin(), piece.inputs.end());
    return piece;
  }

  std::string NameOfNode(NodeId id) const {
    for (size_t i = 0; i < mixed_.outputs.size(); ++i) {
      if (SourceOf(mixed_.outputs[i], mixed_) == BoundaryValue{true, id})
        return model_.names[model_.graph.outputs[i]];
    }
    return absl::StrCat("$", id);
  }

  NodeId AddInput(NodeId id, Piece& piece) const {
    Graph& cut = std::get<Graph>(piece.work);
    const Node& node = graph_.nodes[id];
    if (node.Is<InputOp>()) {
      piece.inputs.push_back({.id = mixed_.received.at(id)});
      return Append(node, cut);
    }
    piece.inputs.push_back({.is_node = true, .id = id});
    // An input's size cannot be a formula, so such an axis arrives under a symbol of its own.
    const std::string name = NameOfNode(id);
    Node input{.op = InputOp{name}, .type = node.type, .shape = node.shape, .origin = node.origin};
    for (int axis = 0; axis < node.rank(); ++axis) {
      Dim& dim = input.shape[axis];
      if (dim.symbol() == nullptr && !dim.constant().has_value())
        dim = Dim::Symbol(absl::StrCat(kRunTimeSymbolPrefix, name, "[", axis, "]"));
    }
    const NodeId added = Append(input, cut);
    if (input.shape == node.shape) return added;
    return Append({.op = ReshapeOp{},
                   .inputs = {added},
                   .type = node.type,
                   .shape = node.shape,
                   .origin = node.origin},
                  cut);
  }

  const MixedGraph& mixed_;
  const Graph& graph_;
  const OnnxModel& model_;
  // The first InputOp that has each symbol.
  std::map<std::string, NodeId> symbol_sources_;
  std::vector<int> levels_;
  // The level of the foreign node that produces each value.
  std::map<ValueId, int> result_levels_;
  std::vector<std::vector<const ForeignNode*>> foreign_by_level_;
  std::set<BoundaryValue> wanted_;
};

}  // namespace

BoundaryValue SourceOf(ValueId value, const MixedGraph& mixed) {
  const auto sent = mixed.sent.find(value);
  return sent == mixed.sent.end() ? BoundaryValue{.id = value}
                                  : BoundaryValue{.is_node = true, .id = sent->second};
}

std::vector<Piece> SplitIntoPieces(const MixedGraph& mixed, const OnnxModel& model) {
  return Splitter(mixed, model).Run();
}

}  // namespace larder::graph
