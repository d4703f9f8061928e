// The gradient rule of each primitive is written in the same primitives, so the only kernel that a
// backend adds for training is the optimizer's. Dense weights become inputs of the step program,
// and their gradients become outputs. The gradient of a lookup is its ids together with the
// gradients of its bags, which `ps` sums and applies where the rows are. The forward program serves
// evaluation and prefetch, and shares one compile cache entry with the step program.

#include "flow/graph/gradient/compile_training.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/graph/compile.h"
#include "flow/graph/gradient/backward.h"
#include "flow/graph/gradient/loss.h"
#include "flow/graph/gradient/pairing.h"
#include "flow/graph/gradient/rules.h"
#include "flow/graph/import/import.h"
#include "flow/graph/lowering/input_facts.h"
#include "flow/graph/lowering/window.h"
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
    if (Product(graph.nodes[output.node].shape) != 1) with_rows.push_back(output.node);
  }
  for (const NodeId id : with_rows.empty() ? InputsOf(graph) : with_rows) {
    const Dims& shape = graph.nodes[id].shape;
    if (!shape.empty()) graph.requirements.erase({0, IsEqual(shape[0], 1)});
  }
}

// For each node, whether anything reads it other than as a lookup's table.
std::vector<bool> IsReadWhole(const Graph& graph) {
  std::vector<bool> whole(graph.nodes.size());
  for (const Output& output : graph.outputs) whole[output.node] = true;
  for (const Node& node : graph.nodes) {
    for (size_t i = node.Is<LookupOp>() ? 1 : 0; i < node.inputs.size(); ++i)
      whole[node.inputs[i]] = true;
  }
  return whole;
}

// A copy of a model's graph in which the dense weights that train are inputs, followed by the
// losses.
class TrainingGraph {
 public:
  TrainingGraph(const Graph& model, absl::Span<const TaskScores> tasks,
                const WeightNames& trainable)
      : model_(model), tasks_(tasks), trainable_(trainable), read_whole_(IsReadWhole(model)) {
    builder_.graph().requirements = model.requirements;
    NodeId id = 0;
    for (; id < model.size() && model.nodes[id].Is<InputOp>(); ++id) copies_.push_back(Copy(id));
    const Value labels = AddTaskInput("labels");
    const Value shares = AddTaskInput("shares");
    for (; id < model.size(); ++id) copies_.push_back(Copy(id));
    builder_.set_origin("the loss");
    for (const TaskScores& task : tasks) {
      const auto column = [&](Value x) { return Flatten(Slice(x, 1, std::ssize(losses_), 1)); };
      const Value output = copies_[model.outputs[task.output].node];
      losses_.push_back(AddLoss(task, output, column(labels), column(shares)));
    }
    builder_.graph().outputs = {{model.outputs[0].name, Joined(&LossTerms::scores, 1).id()},
                                {"losses", Joined(&LossTerms::losses, 1).id()}};
  }

  absl::StatusOr<Graph> Finished() {
    LARDER_RETURN_IF_ERROR(builder_.status());
    return RemoveDeadNodes(builder_.graph());
  }

  absl::StatusOr<TrainingPorts> AddGradients() {
    const Value root = Joined(&LossTerms::root, 0);
    LARDER_ASSIGN_OR_RETURN(const Gradients gradients,
                            Backpropagate(root, Joined(&LossTerms::seed, 0), trained_));
    TrainingPorts ports;
    for (const TaskScores& task : tasks_) {
      const Output& output = model_.outputs[task.output];
      TrainingPorts::Task& port = *ports.add_tasks();
      port.set_output(output.name);
      if (task.columns > 1) port.set_column(task.column);
      port.set_is_loss_of_batch(IsLossOfBatch(task, model_.nodes[output.node]));
    }
    for (const auto& [input, gradient] : gradients.dense) {
      TrainingPorts::Dense& dense = *ports.add_dense();
      dense.set_name(builder_.graph().nodes[input].As<InputOp>()->name);
      dense.set_gradient(OutputFor(gradient));
    }
    for (const RowGradients& rows : gradients.rows) Describe(rows, *ports.add_rows());
    return ports;
  }

 private:
  // Adds an input with a number for each row and task.
  Value AddTaskInput(const std::string& name) {
    builder_.set_origin("the " + name);
    const Dim any = Dim::Symbol("#rows");
    Dim rows = any;
    for (const TaskScores& task : tasks_) {
      const Node& output = model_.nodes[model_.outputs[task.output].node];
      if (rows != any || IsLossOfBatch(task, output)) continue;
      rows = output.rank() == 0 ? Dim(1) : output.shape[0];
    }
    // An input's size cannot be a formula.
    const bool is_plain = rows.symbol() != nullptr || rows.constant().has_value();
    const Dim count = std::ssize(tasks_);
    const Value input =
        builder_.Add(InputOp{name}, {}, DType::kFloat32, {is_plain ? rows : any, count});
    return Reshape(input, {rows, count});
  }

  // Puts a vector of each task end to end (axis 0) or side by side (axis 1).
  Value Joined(Value LossTerms::* term, int axis) const {
    if (losses_.size() == 1) return losses_[0].*term;
    std::vector<Value> parts;
    parts.reserve(losses_.size());
    for (const LossTerms& loss : losses_)
      parts.push_back(axis == 0 ? loss.*term : Unsqueeze(loss.*term, 1));
    return Concat(parts, axis);
  }

  Value Copy(NodeId id) {
    const Node& node = model_.nodes[id];
    builder_.set_origin(node.origin);
    if (const auto* weight = node.As<WeightOp>(); weight && trainable_.contains(weight->name)) {
      const Op op = read_whole_[id] ? Op(InputOp{weight->name}) : node.op;
      const Value master = builder_.Add(op, {}, DType::kFloat32, node.shape);
      trained_.insert(master.id());
      if (!read_whole_[id]) return master;
      matrices_.emplace(id, master);
      return Cast(master, node.type);
    }
    std::vector<Value> inputs;
    for (const NodeId input : node.inputs) inputs.push_back(copies_[input]);
    const Value copy = builder_.Add(node.op, inputs, node.type, node.shape);
    const auto matrix = node.Is<LookupOp>() ? matrices_.find(node.inputs[0]) : matrices_.end();
    return matrix == matrices_.end() ? copy : LookupInMatrix(copy, matrix->second);
  }

  uint32_t OutputFor(Value x) {
    std::vector<Output>& outputs = builder_.graph().outputs;
    const auto [entry, fresh] = outputs_.try_emplace(x.id(), outputs.size());
    if (fresh) outputs.push_back({absl::StrCat("gradient ", outputs.size()), x.id()});
    return entry->second;
  }

  void Describe(const RowGradients& gradients, TrainingPorts::Rows& rows) {
    rows.set_table(gradients.table.node().As<WeightOp>()->name);
    rows.set_ids(OutputFor(gradients.ids));
    if (gradients.sources.has_value()) rows.set_sources(OutputFor(*gradients.sources));
    if (gradients.factors.has_value()) rows.set_factors(OutputFor(*gradients.factors));
    // The results of lookups are usually concatenated. A lookup's gradient is then a strided window
    // of the concatenation's gradient, and is read there without a copy.
    const auto [base, layout] = WindowOf(gradients.values);
    const std::optional<int64_t> offset = layout.offset().constant();
    const std::optional<int64_t> stride = layout.strides()[0].constant();
    const bool in_place = layout.HasContiguousRows() && offset.has_value() && stride.has_value();
    rows.set_values(OutputFor(in_place ? base : gradients.values));
    rows.set_offset(in_place ? *offset : 0);
    rows.set_stride(in_place ? *stride : 0);
  }

  const Graph& model_;
  const absl::Span<const TaskScores> tasks_;
  const WeightNames& trainable_;
  const std::vector<bool> read_whole_;
  Builder builder_;
  std::vector<Value> copies_;
  // Maps each trained weight that is read whole to the input that replaces it.
  std::map<NodeId, Value> matrices_;
  std::set<NodeId> trained_;
  std::vector<LossTerms> losses_;
  std::map<NodeId, uint32_t> outputs_;
};

}  // namespace

absl::StatusOr<TrainingPrograms> CompileTraining(const OnnxModel& model,
                                                 absl::Span<const Task> tasks,
                                                 const WeightNames& trainable, const Target& target,
                                                 bool optimize) {
  Guards guards;
  absl::StatusOr<Graph> imported = Import(model, GuardingAccessor(model, guards));
  if (absl::IsUnimplemented(imported.status()))
    return Annotate(imported.status(), "what Larder does not run itself has no gradient");
  LARDER_ASSIGN_OR_RETURN(Graph graph, std::move(imported));
  LARDER_ASSIGN_OR_RETURN(const std::vector<TaskScores> scores, PairTasks(tasks, graph));
  graph = RemoveDeadNodes(std::move(graph));
  KeepAxisOfOneRow(graph);
  if (optimize) {
    LARDER_ASSIGN_OR_RETURN(graph, FusePooling(graph));
  }
  WeightNames free = trainable;
  for (const auto& [name, digest] : guards) free.erase(name);

  TrainingGraph training(graph, scores, free);
  const auto compile = [&]() -> absl::StatusOr<program::Program> {
    LARDER_ASSIGN_OR_RETURN(const Graph finished, training.Finished());
    return CompileGraph(finished, target, optimize, guards);
  };
  TrainingPrograms programs;
  LARDER_ASSIGN_OR_RETURN(programs.forward, compile());
  // The trained weights are inputs of the forward program too, and would be mistaken for inputs
  // that have rows. The input facts therefore come from the model's own graph.
  WriteInputFacts(graph, programs.forward);
  LARDER_ASSIGN_OR_RETURN(programs.ports, training.AddGradients());
  LARDER_ASSIGN_OR_RETURN(programs.step, compile());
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
    fits &= gives(step, dense.gradient(), DType::kFloat32);
  for (const TrainingPorts::Rows& rows : programs.ports.rows()) {
    fits &= gives(step, rows.ids(), DType::kInt64) && gives(step, rows.values(), DType::kFloat32) &&
            (!rows.has_sources() || gives(step, rows.sources(), DType::kInt64)) &&
            (!rows.has_factors() || gives(step, rows.factors(), DType::kFloat32)) &&
            std::ranges::count(programs.step.tables(), rows.table(), &program::Table::name) == 1;
  }
  return fits ? absl::OkStatus() : absl::DataLossError("the ports do not match the programs");
}

}  // namespace larder::graph
