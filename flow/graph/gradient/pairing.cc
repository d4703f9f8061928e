#include "flow/graph/gradient/pairing.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"

namespace larder::graph {
namespace {

std::string DescribeOutput(const Graph& graph, const Output& output) {
  const Node& node = graph.nodes[output.node];
  return absl::StrCat("'", output.name, "' ", NameOf(node.type), ToString(node.shape));
}

std::string ListOutputs(const Graph& graph) {
  return absl::StrJoin(graph.outputs, ", ", [&](std::string* text, const Output& output) {
    *text += DescribeOutput(graph, output);
  });
}

// The outputs that the tasks name, in the order in which they are taken. Empty if they name none.
absl::StatusOr<std::vector<Output>> NamedOutputs(absl::Span<const Task> tasks, const Graph& graph) {
  const auto named = std::ranges::count_if(tasks, [](const Task& t) { return !t.output.empty(); });
  if (named > 0 && named < std::ssize(tasks))
    return absl::InvalidArgumentError("either every task names its output, or none does");
  std::vector<Output> outputs;
  for (const Task& task : tasks) {
    const std::string& name = named > 0 ? task.output : task.name;
    const auto output = std::ranges::find(graph.outputs, name, &Output::name);
    if (output != graph.outputs.end()) {
      outputs.push_back(*output);
    } else if (named == 0) {
      return std::vector<Output>();
    } else {
      return absl::InvalidArgumentError(
          absl::StrCat("the model has no output '", name, "', only ", ListOutputs(graph)));
    }
  }
  return outputs;
}

// How many tasks with this loss share the output.
absl::StatusOr<int64_t> ColumnsOf(const Graph& graph, const Output& output, Loss loss) {
  const Node& node = graph.nodes[output.node];
  const std::optional<int64_t> width =
      node.rank() == 0 ? 1 : Product(absl::MakeConstSpan(node.shape).subspan(1)).constant();
  const auto refuse = [&](const char* need) {
    return absl::InvalidArgumentError(
        absl::StrCat(need, ", but the output is ", DescribeOutput(graph, output)));
  };
  if (!IsFloatingPoint(node.type)) return refuse("training needs scores that are floats");
  if (loss == Loss::kSoftmax) {
    if (width == 1) return refuse("a softmax loss needs several candidates for each row");
    return 1;
  }
  if (loss == Loss::kModel && width != 1)
    return refuse("a model's own loss must be one number, or one for each row");
  if (width.value_or(0) > 0) return *width;
  return refuse("unless the loss is a softmax, each row needs a fixed number of scores");
}

absl::Status Miscount(const Graph& graph, size_t tasks) {
  return absl::InvalidArgumentError(absl::StrCat(
      tasks == 1 ? "1 task does" : absl::StrCat(tasks, " tasks do"), " not fit the outputs ",
      ListOutputs(graph), "; give a label for each column (--label=A,B), choose the outputs ",
      "(--task_outputs), or take a row's scores as candidates (--loss=softmax)"));
}

}  // namespace

absl::StatusOr<std::vector<TaskScores>> PairTasks(absl::Span<const Task> tasks, Graph& graph) {
  LARDER_ASSIGN_OR_RETURN(const std::vector<Output> named, NamedOutputs(tasks, graph));
  std::vector<Output> taken;
  std::vector<int64_t> columns_left;
  std::vector<TaskScores> paired;
  for (const Task& task : tasks) {
    size_t position = taken.empty() || columns_left.back() == 0 ? taken.size() : taken.size() - 1;
    if (named.empty() && position == graph.outputs.size()) return Miscount(graph, tasks.size());
    const Output& output = named.empty() ? graph.outputs[position] : named[paired.size()];
    // A label that is named after one output and trains another is more likely a slip than a wish.
    if (task.output.empty() && task.name != output.name &&
        std::ranges::count(graph.outputs, task.name, &Output::name) > 0) {
      return absl::InvalidArgumentError(
          absl::StrCat("by its position the label '", task.name, "' would train output '",
                       output.name, "'; reorder the labels, or choose with --task_outputs"));
    }
    LARDER_ASSIGN_OR_RETURN(const int64_t columns, ColumnsOf(graph, output, task.loss));
    position = std::ranges::find(taken, output.name, &Output::name) - taken.begin();
    if (position == taken.size()) {
      taken.push_back(output);
      columns_left.push_back(columns);
    } else if (task.loss == Loss::kSoftmax || columns_left[position] == 0) {
      return Miscount(graph, tasks.size());
    }
    paired.push_back({task.loss, position, columns - columns_left[position]--, columns});
    const Dims& shape = graph.nodes[output.node].shape;
    paired.back().is_in_batch = task.loss == Loss::kSoftmax && shape.size() == 2 &&
                                shape[0] == shape[1] && !shape[0].constant().has_value();
  }
  if (std::ranges::any_of(columns_left, [](int64_t left) { return left > 0; }) ||
      (named.empty() && taken.size() < graph.outputs.size())) {
    return Miscount(graph, tasks.size());
  }
  graph.outputs = std::move(taken);
  return paired;
}

}  // namespace larder::graph
