// The gradient rule of each primitive is written in the same primitives, so the only kernel that a
// backend adds for training is the optimizer's. Dense weights become inputs of the step program,
// and their gradients become outputs. The gradient of a lookup is its ids together with the
// gradients of its bags, which `ps` sums and applies where the rows are. The forward program serves
// evaluation and prefetch, and shares one compile cache entry with the step program.

#include "flow/graph/gradient/compile_training.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/status.h"
#include "flow/graph/compile.h"
#include "flow/graph/gradient/pairing.h"
#include "flow/graph/gradient/training_graph.h"
#include "flow/graph/import/training_mode.h"
#include "flow/graph/lowering/input_facts.h"
#include "flow/graph/passes/fusion/fusion.h"
#include "flow/graph/passes/passes.h"
#include "flow/program/program_signature.h"
#include "flow/program/verify.h"

namespace larder::graph {
namespace {

// A batch may have only one row left. That row must train as it would in a larger batch, even if a
// Squeeze would drop the batch axis.
void KeepAxisOfOneRow(Graph& graph) {
  std::vector<NodeId> with_rows;
  for (const Output& output : graph.outputs) {
    if (!Product(graph.nodes[output.node].shape).constant().has_value())
      with_rows.push_back(output.node);
  }
  for (const NodeId id : with_rows.empty() ? InputsOf(graph) : with_rows) {
    const Dims& shape = graph.nodes[id].shape;
    if (!shape.empty()) graph.requirements.erase({0, IsEqual(shape[0], 1)});
  }
}

// Leaves only the outputs that the tasks take and, in the step's graph, the new values of the
// statistics that those outputs use.
absl::StatusOr<std::vector<TaskScores>> KeepTasks(absl::Span<const Task> tasks,
                                                  TrainingGraphs& graphs) {
  LARDER_ASSIGN_OR_RETURN(std::vector<TaskScores> scores, PairTasks(tasks, graphs.evaluation));
  graphs.evaluation = RemoveDeadNodes(std::move(graphs.evaluation));
  std::erase_if(graphs.running_statistics, [&](const std::string& name) {
    return std::ranges::none_of(graphs.evaluation.nodes, [&](const Node& node) {
      return node.Is<WeightOp>() && node.As<WeightOp>()->name == name;
    });
  });
  const std::vector<Output> all = std::exchange(graphs.step.outputs, {});
  const auto keep = [&](const std::string& name) {
    graphs.step.outputs.push_back(*std::ranges::find(all, name, &Output::name));
  };
  for (const Output& output : graphs.evaluation.outputs) keep(output.name);
  std::ranges::for_each(graphs.running_statistics, keep);
  graphs.step = RemoveDeadNodes(std::move(graphs.step));
  return scores;
}

// A weight that anything reads other than as a lookup's table is dense.
ChangingWeights FindChanging(const TrainingGraphs& graphs, const WeightNames& trainable) {
  const Graph& graph = graphs.step;
  std::vector<bool> is_read_whole(graph.nodes.size());
  for (const Output& output : graph.outputs) is_read_whole[output.node] = true;
  for (const Node& node : graph.nodes) {
    for (size_t i = node.Is<LookupOp>() ? 1 : 0; i < node.inputs.size(); ++i)
      is_read_whole[node.inputs[i]] = true;
  }
  ChangingWeights weights = {
      .statistics = {graphs.running_statistics.begin(), graphs.running_statistics.end()}};
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto* weight = graph.nodes[id].As<WeightOp>();
    if (weight == nullptr) continue;
    if (!trainable.contains(weight->name) && !weights.statistics.contains(weight->name)) continue;
    if (is_read_whole[id]) {
      weights.inputs[weight->name] = graph.nodes[id].shape;
    } else {
      weights.tables.insert(weight->name);
    }
  }
  return weights;
}

}  // namespace

absl::StatusOr<TrainingPrograms> CompileTraining(const OnnxModel& model,
                                                 absl::Span<const Task> tasks,
                                                 const WeightNames& trainable, const Target& target,
                                                 bool optimize) {
  Guards guards;
  absl::StatusOr<TrainingGraphs> imported =
      ImportForTraining(model, GuardingAccessor(model, guards));
  if (absl::IsUnimplemented(imported.status()))
    return Annotate(imported.status(), "what Larder does not run itself has no gradient");
  LARDER_ASSIGN_OR_RETURN(TrainingGraphs graphs, std::move(imported));
  LARDER_ASSIGN_OR_RETURN(const std::vector<TaskScores> scores, KeepTasks(tasks, graphs));
  for (Graph* graph : {&graphs.evaluation, &graphs.step}) {
    KeepAxisOfOneRow(*graph);
    if (!optimize) continue;
    LARDER_ASSIGN_OR_RETURN(*graph, FusePooling(*graph));
  }
  WeightNames free = trainable;
  for (const auto& [name, digest] : guards) free.erase(name);
  const ChangingWeights weights = FindChanging(graphs, free);

  const auto compile = [&](TrainingGraph& graph) -> absl::StatusOr<program::Program> {
    LARDER_ASSIGN_OR_RETURN(const Graph finished, graph.Finished());
    return CompileGraph(finished, target, optimize, guards);
  };
  TrainingPrograms programs;
  TrainingGraph forward(graphs.evaluation, scores, weights);
  LARDER_ASSIGN_OR_RETURN(programs.forward, compile(forward));
  // The trained weights are inputs of the forward program too, and would be mistaken for inputs
  // that have rows. The input facts therefore come from the model's own graph.
  WriteInputFacts(graphs.evaluation, programs.forward);
  TrainingGraph step(graphs.step, scores, weights);
  LARDER_ASSIGN_OR_RETURN(programs.ports, step.AddGradients());
  programs.ports.set_takes_noise_key(graphs.has_noise_key);
  programs.ports.set_uses_batch_statistics(graphs.uses_batch_statistics);
  LARDER_ASSIGN_OR_RETURN(programs.step, compile(step));
  return programs;
}

absl::Status VerifyTraining(const TrainingPrograms& programs) {
  LARDER_RETURN_IF_ERROR(program::Verify(programs.step));
  LARDER_RETURN_IF_ERROR(program::Verify(programs.forward));
  const Signature step = program::SignatureOf(programs.step);
  const Signature forward = program::SignatureOf(programs.forward);
  const auto gives = [](const Signature& signature, size_t output, DType type) {
    return output < signature.outputs.size() && signature.outputs[output].type == type;
  };
  bool fits = std::ssize(forward.inputs) >= kTaskInputs + programs.ports.dense_size();
  for (const int output : {kScores, kLosses})
    fits &= gives(step, output, DType::kFloat32) && gives(forward, output, DType::kFloat32);
  for (const TrainingPorts::Dense& dense : programs.ports.dense())
    fits &= gives(step, dense.output(), DType::kFloat32);
  for (const TrainingPorts::Rows& rows : programs.ports.rows()) {
    fits &= gives(step, rows.ids(), DType::kInt64) && gives(step, rows.values(), DType::kFloat32) &&
            (!rows.has_sources() || gives(step, rows.sources(), DType::kInt64)) &&
            (!rows.has_factors() || gives(step, rows.factors(), DType::kFloat32)) &&
            std::ranges::count(programs.step.tables(), rows.table(), &program::Table::name) == 1;
  }
  return fits ? absl::OkStatus() : absl::DataLossError("the ports do not match the programs");
}

}  // namespace larder::graph
