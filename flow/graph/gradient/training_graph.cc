#include "flow/graph/gradient/training_graph.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/graph/gradient/backward.h"
#include "flow/graph/gradient/rules.h"
#include "flow/graph/import/training_mode.h"
#include "flow/graph/lowering/window.h"
#include "flow/graph/passes/passes.h"

namespace larder::graph {

TrainingGraph::TrainingGraph(const Graph& model, absl::Span<const TaskScores> tasks,
                             const ChangingWeights& weights)
    : model_(model), tasks_(tasks), weights_(weights) {
  builder_.graph().requirements = model.requirements;
  const auto is_models_input = [](const Node& node) {
    return node.Is<InputOp>() && node.As<InputOp>()->name != kNoiseKeyInput;
  };
  auto node = model.nodes.begin();
  for (; node != model.nodes.end() && is_models_input(*node); ++node)
    copies_.push_back(Copy(*node));
  const Value labels = AddTaskInput("labels");
  const Value shares = AddTaskInput("shares");
  for (const auto& [name, shape] : weights.inputs) {
    builder_.set_origin(absl::StrCat("weight '", name, "'"));
    const Value input = builder_.Add(InputOp{name}, {}, DType::kFloat32, shape);
    weight_inputs_.emplace(name, input);
    if (!weights.statistics.contains(name)) trained_.insert(input.id());
  }
  for (; node != model.nodes.end(); ++node) copies_.push_back(Copy(*node));

  builder_.set_origin("the loss");
  for (const TaskScores& task : tasks) {
    const auto column = [&](Value x) { return Flatten(Slice(x, 1, std::ssize(losses_), 1)); };
    const Value output = copies_[model.outputs[task.output].node];
    losses_.push_back(AddLoss(task, output, column(labels), column(shares)));
  }
  builder_.graph().outputs = {{model.outputs[0].name, Joined(&LossTerms::scores, 1).id()},
                              {"losses", Joined(&LossTerms::losses, 1).id()}};
}

absl::StatusOr<TrainingPorts> TrainingGraph::AddGradients() {
  const Value root = Joined(&LossTerms::root, 0);
  LARDER_ASSIGN_OR_RETURN(const Gradients gradients,
                          Backpropagate(root, Joined(&LossTerms::seed, 0), trained_));
  TrainingPorts ports;
  for (const TaskScores& task : tasks_) {
    const Output& output = model_.outputs[task.output];
    TrainingPorts::Task& port = *ports.add_tasks();
    port.set_output(output.name);
    if (task.columns > 1) port.set_column(task.column);
    port.set_is_in_batch(task.is_in_batch);
    port.set_is_loss_of_batch(IsLossOfBatch(task, model_.nodes[output.node]));
  }
  for (const auto& [name, input] : weight_inputs_) {
    TrainingPorts::Dense& dense = *ports.add_dense();
    dense.set_name(name);
    dense.set_is_statistic(weights_.statistics.contains(name));
    if (dense.is_statistic()) {
      const NodeId value = std::ranges::find(model_.outputs, name, &Output::name)->node;
      dense.set_output(OutputFor(Cast(copies_[value], DType::kFloat32)));
    } else {
      dense.set_output(OutputFor(gradients.dense.at(input.id())));
    }
  }
  for (const RowGradients& rows : gradients.rows) Describe(rows, *ports.add_rows());
  return ports;
}

absl::StatusOr<Graph> TrainingGraph::Finished() {
  LARDER_RETURN_IF_ERROR(builder_.status());
  return RemoveDeadNodes(builder_.graph());
}

Value TrainingGraph::AddTaskInput(const std::string& name) {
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

Value TrainingGraph::Joined(Value LossTerms::* term, int axis) const {
  if (losses_.size() == 1) return losses_[0].*term;
  std::vector<Value> parts;
  parts.reserve(losses_.size());
  for (const LossTerms& loss : losses_)
    parts.push_back(axis == 0 ? loss.*term : Unsqueeze(loss.*term, 1));
  return Concat(parts, axis);
}

Value TrainingGraph::Copy(const Node& node) {
  builder_.set_origin(node.origin);
  const auto input_for = [&](const Node& weight) {
    return weight.Is<WeightOp>() ? weight_inputs_.find(weight.As<WeightOp>()->name)
                                 : weight_inputs_.end();
  };
  if (const auto input = input_for(node); input != weight_inputs_.end())
    return Cast(input->second, node.type);
  if (node.Is<WeightOp>() && weights_.tables.contains(node.As<WeightOp>()->name)) {
    const Value table = builder_.Add(node.op, {}, DType::kFloat32, node.shape);
    trained_.insert(table.id());
    return table;
  }
  std::vector<Value> inputs;
  inputs.reserve(node.inputs.size());
  for (const NodeId input : node.inputs) inputs.push_back(copies_[input]);
  const Value copy = builder_.Add(node.op, inputs, node.type, node.shape);
  if (!node.Is<LookupOp>()) return copy;
  const auto matrix = input_for(model_.nodes[node.inputs[0]]);
  return matrix == weight_inputs_.end() ? copy : LookupInMatrix(copy, matrix->second);
}

uint32_t TrainingGraph::OutputFor(Value x) {
  std::vector<Output>& outputs = builder_.graph().outputs;
  const auto [entry, fresh] = outputs_.try_emplace(x.id(), outputs.size());
  if (fresh) outputs.push_back({absl::StrCat("gradient ", outputs.size()), x.id()});
  return entry->second;
}

void TrainingGraph::Describe(const RowGradients& gradients, TrainingPorts::Rows& rows) {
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

}  // namespace larder::graph
