#include "flow/graph/import/training_mode.h"

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/graph/import/training_state.h"
#include "flow/graph/onnx/is_one_of.h"
#include "flow/graph/passes/passes.h"

namespace larder::graph {
namespace {

// For each output of a step's graph, whether it is a running statistic: it is computed from one,
// which a batch norm's result is not, and has the same shape.
std::vector<bool> FindStatisticOutputs(const TrainingState& state, const Graph& graph) {
  std::vector<bool> is_statistic;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph.nodes[id];
    const auto continues = [&](NodeId input) {
      return is_statistic[input] && graph.nodes[input].shape == node.shape;
    };
    is_statistic.push_back(state.statistics.contains(id) ||
                           std::ranges::any_of(node.inputs, continues));
  }
  std::vector<bool> outputs;
  outputs.reserve(graph.outputs.size());
  for (const Output& output : graph.outputs) outputs.push_back(is_statistic[output.node]);
  return outputs;
}

void DropOutputs(const std::vector<bool>& unwanted, Graph& graph) {
  std::vector<Output> kept;
  for (size_t i = 0; i < unwanted.size(); ++i) {
    if (!unwanted[i]) kept.push_back(std::move(graph.outputs[i]));
  }
  graph.outputs = std::move(kept);
}

// Removes the noise key, which is the last input, if nothing reads it. Returns whether it stays.
bool KeepNoiseKeyIfRead(Graph& graph) {
  const NodeId key = InputsOf(graph).back();
  if (CountUses(graph)[key] > 0) return true;
  // Dead inputs are kept, so the node must become something else first.
  graph.nodes[key].op = SizesOp{};
  graph = RemoveDeadNodes(std::move(graph));
  return false;
}

absl::Status WithRecurrentCell(const absl::Status& status, const OnnxModel& model) {
  const auto cell = std::ranges::find_if(model.graph.nodes, [](const OnnxNode& node) {
    return IsOneOf(node, {"GRU", "LSTM", "RNN"});
  });
  if (!absl::IsUnimplemented(status) || cell == model.graph.nodes.end()) return status;
  return absl::UnimplementedError(
      absl::StrCat(status.message(), "; and ", cell->Label(), ": ", kRecurrentCellRefusal));
}

}  // namespace

absl::StatusOr<TrainingGraphs> ImportForTraining(const OnnxModel& model,
                                                 const WeightAccessor& read_weight) {
  TrainingGraphs graphs;
  bool is_training_file = false;
  const auto finish_evaluation = [&](const TrainingState& state, Graph& /*graph*/) {
    is_training_file = state.is_training_file;
    graphs.uses_batch_statistics = state.uses_batch_statistics;
  };
  absl::StatusOr<Graph> evaluation =
      ImportWithTrainingRules(model, read_weight, /*is_step=*/false, finish_evaluation);
  if (!evaluation.ok()) return WithRecurrentCell(evaluation.status(), model);
  graphs.evaluation = *std::move(evaluation);
  if (!is_training_file) {
    graphs.step = graphs.evaluation;
    return graphs;
  }

  const auto finish_step = [&](const TrainingState& state, Graph& graph) {
    const std::vector<bool> unwanted = FindStatisticOutputs(state, graph);
    DropOutputs(unwanted, graph);
    DropOutputs(unwanted, graphs.evaluation);
    for (const auto& [weight, value] : state.statistics) {
      const std::string& name = graph.nodes[weight].As<WeightOp>()->name;
      graphs.running_statistics.push_back(name);
      graph.outputs.push_back({name, value.id()});
    }
  };
  LARDER_ASSIGN_OR_RETURN(
      graphs.step, ImportWithTrainingRules(model, read_weight, /*is_step=*/true, finish_step));
  graphs.has_noise_key = KeepNoiseKeyIfRead(graphs.step);
  graphs.evaluation = RemoveDeadNodes(std::move(graphs.evaluation));
  return graphs;
}

}  // namespace larder::graph
