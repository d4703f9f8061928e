#include "flow/graph/plan/write_plan.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "flow/graph/lowering/input_facts.h"
#include "flow/graph/onnx/excerpt.h"
#include "flow/graph/passes/passes.h"
#include "flow/graph/plan/split.h"
#include "flow/graph/plan/whole_graph.h"
#include "flow/graph/table_layout.h"

namespace larder::graph {
namespace {

using program::Program;

// Maps each weight that is read other than by lookups to the label of a node that reads it so.
std::map<std::string, std::string> WholeReadersOf(const std::vector<Piece>& pieces,
                                                  const OnnxModel& model) {
  std::map<std::string, std::string> readers;
  for (const Piece& piece : pieces) {
    if (const auto* foreign = std::get_if<ForeignPiece>(&piece.work)) {
      for (const ForeignNode* node : foreign->nodes) {
        node->node.ForEachUse(
            [&](ValueId value) { readers.emplace(NameOf(value, model), node->node.Label()); });
      }
      continue;
    }
    const auto& graph = std::get<Graph>(piece.work);
    for (const Node& node : graph.nodes) {
      for (size_t i = node.Is<LookupOp>() ? 1 : 0; i < node.inputs.size(); ++i) {
        if (const auto* weight = graph.nodes[node.inputs[i]].As<WeightOp>())
          readers.emplace(weight->name, node.origin);
      }
    }
  }
  return readers;
}

// Lists in `program` the tables that foreign nodes gather from, so that they are reported and held
// against the budget.
void ListWholeTables(const MixedGraph& mixed, const OnnxModel& model, Program& program) {
  for (const ForeignNode& node : mixed.foreign) {
    for (const ValueId value : node.whole_tables) {
      const Weight& weight = model.weights.at(model.names[value]);
      program::Table& table = *program.add_tables();
      table.set_name(model.names[value]);
      table.set_type(static_cast<uint32_t>(weight.type));
      table.set_rows(weight.shape[0]);
      table.set_width(weight.shape[1]);
    }
  }
}

// Gives every program the same list of all the programs' tables, so that one row source serves all
// the programs.
void ShareTables(const std::map<std::string, std::string>& whole_readers,
                 std::vector<Program>& programs) {
  Tables tables;
  std::set<std::string> listed;
  for (const Program& program : programs) {
    for (const program::Table& table : program.tables()) {
      if (!listed.insert(table.name()).second) continue;
      program::Table& shared = *tables.Add() = table;
      if (const auto reader = whole_readers.find(table.name()); reader != whole_readers.end())
        shared.set_read_whole_by(reader->second);
    }
  }
  for (Program& program : programs) {
    ReplaceTables(tables, program);
    SpreadTables(program);
  }
}

// Error messages name the input row of a bad id. A program assumes that the first axis of any of
// its inputs counts rows, but that holds only for the model's own inputs. This function drops the
// row information of the lookups that count rows by another length.
void BlameOnlyRowsOfTheModel(const std::set<Dim>& row_counts, Program& program) {
  ForEachLookup(program, [&](program::TableLookup& lookup) {
    const program::Size& rows = program.sizes(static_cast<int>(lookup.row_count()));
    if (rows.kind() == program::Size::SYMBOL && row_counts.contains(Dim::Symbol(rows.name())))
      return;
    if (rows.kind() == program::Size::CONSTANT && row_counts.contains(rows.value())) return;
    lookup.set_row_count(program.sizes_size());
    lookup.set_bags_per_row(program.sizes_size());
    program.add_sizes();
  });
}

void WriteSubgraph(const ForeignPiece& piece, const MixedGraph& mixed, const OnnxModel& model,
                   fallback::Step& step) {
  Excerpt excerpt{.outputs = piece.outputs};
  for (const ValueId input : piece.inputs) {
    fallback::ValueType& type = excerpt.inputs[input] = mixed.types.at(input);
    // Names that inference made up, one node at a time, may be the same for different sizes.
    if (!type.axes.has_value()) continue;
    for (AxisSpec& axis : *type.axes) axis.name.clear();
  }
  std::set<std::string> operators;
  for (const ForeignNode* node : piece.nodes) {
    excerpt.nodes.push_back(&node->node);
    if (node->reason.empty()) continue;
    operators.insert(node->node.op);
    step.add_reasons(node->reason);
  }
  step.mutable_operators()->Assign(operators.begin(), operators.end());
  step.set_subgraph(WriteExcerpt(excerpt, model));
}

// The graph's node for a value, if it has one.
const Node* NodeOf(ValueId value, const MixedGraph& mixed) {
  if (const auto sent = mixed.sent.find(value); sent != mixed.sent.end())
    return &mixed.graph.nodes[sent->second];
  const auto received =
      std::ranges::find(mixed.received, value, &std::pair<const NodeId, ValueId>::second);
  return received == mixed.received.end() ? nullptr : &mixed.graph.nodes[received->first];
}

void WriteType(ValueId value, const MixedGraph& mixed, fallback::Output& output) {
  output.set_type(mixed.types.at(value).element_type);
  const Node* node = NodeOf(value, mixed);
  if (node == nullptr) return;
  output.set_has_rank(true);
  for (const Dim& dim : node->shape) {
    if (dim.constant().has_value()) {
      output.add_axes()->set_size(*dim.constant());
    } else {
      output.add_axes()->set_name(dim.ToString());
    }
  }
}

}  // namespace

absl::StatusOr<fallback::Plan> WritePlan(
    const MixedGraph& mixed, const OnnxModel& model, absl::Span<const std::string> dense,
    absl::FunctionRef<absl::StatusOr<Program>(Graph)> compile) {
  std::map<BoundaryValue, uint32_t> slots;
  std::set<Dim> row_counts;
  for (size_t i = 0; i < model.inputs.size(); ++i) {
    slots.emplace(BoundaryValue{.id = model.graph.inputs[i]}, i);
    if (const Dims& shape = mixed.graph.nodes[i].shape; !shape.empty()) row_counts.insert(shape[0]);
  }

  fallback::Plan plan;
  std::vector<Program> programs;
  std::vector<Piece> pieces = SplitIntoPieces(mixed, model);
  for (Piece& piece : pieces) {
    fallback::Step& step = *plan.add_steps();
    for (const BoundaryValue& input : piece.inputs) step.add_inputs(slots.at(input));
    for (const BoundaryValue& output : piece.outputs) slots.emplace(output, slots.size());
    step.set_output_count(piece.outputs.size());
    if (const auto* foreign = std::get_if<ForeignPiece>(&piece.work)) {
      WriteSubgraph(*foreign, mixed, model, step);
    } else {
      auto& graph = std::get<Graph>(piece.work);
      LARDER_ASSIGN_OR_RETURN(graph, MoveLookupsUp(std::move(graph), dense));
      LARDER_ASSIGN_OR_RETURN(programs.emplace_back(), compile(graph));
      if (programs.size() > 1) BlameOnlyRowsOfTheModel(row_counts, programs.back());
    }
  }
  WriteInputFacts(WholeGraphOf(mixed, model), programs.front());
  ListWholeTables(mixed, model, programs.front());
  ShareTables(WholeReadersOf(pieces, model), programs);
  auto next = programs.begin();
  for (fallback::Step& step : *plan.mutable_steps()) {
    if (!step.has_subgraph()) step.set_program((next++)->SerializeAsString());
  }
  for (size_t i = 0; i < mixed.outputs.size(); ++i) {
    fallback::Output& output = *plan.add_outputs();
    output.set_name(model.names[model.graph.outputs[i]]);
    output.set_slot(slots.at(SourceOf(mixed.outputs[i], mixed)));
    WriteType(mixed.outputs[i], mixed, output);
  }
  return plan;
}

}  // namespace larder::graph
