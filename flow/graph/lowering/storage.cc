#include "flow/graph/lowering/storage.h"

#include <ranges>

#include "flow/program/kernel_codec.h"

namespace larder::graph {
namespace {

using program::Buffer;

std::vector<int> Inverse(const std::vector<int>& order) {
  std::vector<int> inverse(order.size());
  for (int axis = 0; axis < std::ssize(order); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

bool CanWriteTo(const Node& node, const Layout& layout) {
  if (node.Is<DenseSpec, LookupOp>()) return layout.HasContiguousRows();
  if (node.Is<RowProductSpec>() && node.rank() == 2) return layout.HasContiguousRows();
  return !node.Is<SizesOp>() || layout.IsContiguous();
}

}  // namespace

Storage::Storage(const Graph& graph, const Placement& placement, ProgramWriter& writer)
    : graph_(graph), placement_(placement), writer_(writer) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph.nodes[id];
    if (const auto* input = node.As<InputOp>()) {
      layouts_.emplace(Key(id, Space::kHost), writer.AddBuffer(Buffer::INPUT, Space::kHost,
                                                               node.type, node.shape, input->name));
    }
  }
  for (const Output& output : graph.outputs) {
    const Node& node = graph.nodes[output.node];
    outputs_.push_back(
        writer.AddBuffer(Buffer::OUTPUT, Space::kHost, node.type, node.shape, output.name));
    PreferLayout(output.node, Space::kHost, outputs_.back());
  }
  const std::vector<int> uses = CountUses(graph);
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    if (graph.nodes[id].Is<ReshapeOp>()) PreferTransposedLayout(id, uses);
    PropagatePreferences(id);
  }
}

// Asks that the value be computed directly into `layout`. The first request for a value wins. A
// constant is written only once, so it cannot go into a buffer that belongs to a run.
void Storage::PreferLayout(NodeId id, Space space, const Layout& layout) {
  if (graph_.nodes[id].constant == (writer_.BufferOf(layout).kind() == Buffer::CONSTANT)) {
    preferred_.emplace(Key(id, space), layout);
  }
}

std::optional<Layout> Storage::PreferredLayout(NodeId id, Space space) const {
  const auto preferred = preferred_.find({id, space});
  return preferred == preferred_.end() ? std::nullopt : std::optional(preferred->second);
}

// Reshaping a transposed value, as joining the heads of an attention does, would need a copy. A CPU
// kernel can write the transposed value just as quickly, as long as its rows stay contiguous.
void Storage::PreferTransposedLayout(NodeId reshape, const std::vector<int>& uses) {
  const NodeId transposed = graph_.nodes[reshape].inputs[0];
  const Node& view = graph_.nodes[transposed];
  const auto* transpose = view.As<TransposeOp>();
  if (transpose == nullptr || view.constant || transpose->order.back() != view.rank() - 1 ||
      PreferredLayout(reshape, Space::kHost).has_value()) {
    return;
  }
  NodeId source = view.inputs[0];
  const Layout natural =
      Layout::Contiguous(0, graph_.nodes[source].shape).Transposed(transpose->order);
  if (natural.Reshaped(graph_.nodes[reshape].shape).has_value()) return;
  if (graph_.nodes[source].Is<ReshapeOp>() && uses[source] == 1)
    source = graph_.nodes[source].inputs[0];
  const Node& kernel = graph_.nodes[source];
  const bool can_write = kernel.Is<AttentionSpec, MatMulSpec, MapSpec>() && uses[source] == 1 &&
                         uses[transposed] == 1 && placement_.home[source] == Space::kHost;
  if (can_write && Layout::Contiguous(0, view.shape)
                       .Transposed(Inverse(transpose->order))
                       .Reshaped(kernel.shape)
                       .has_value()) {
    PreferLayout(transposed, Space::kHost, NewBuffer(view, Space::kHost, view.shape));
  }
}

void Storage::PropagatePreferences(NodeId id) {
  const Node& node = graph_.nodes[id];
  if (node.Is<ConcatOp>()) {
    const std::vector<Layout> parts = PartsOf(id);
    for (size_t i = 0; i < parts.size(); ++i)
      PreferLayout(node.inputs[i], placement_.home[id], parts[i]);
  }
  if (!node.Is<ReshapeOp, TransposeOp>()) return;
  for (const Space space : {Space::kHost, Space::kDevice}) {
    std::optional<Layout> preferred = PreferredLayout(id, space);
    if (!preferred.has_value()) continue;
    const auto* transpose = node.As<TransposeOp>();
    preferred = transpose != nullptr ? preferred->Transposed(Inverse(transpose->order))
                                     : preferred->Reshaped(graph_.nodes[node.inputs[0]].shape);
    if (preferred.has_value()) PreferLayout(node.inputs[0], space, *preferred);
  }
}

std::vector<Layout> Storage::PartsOf(NodeId concat) {
  const Layout whole = Destination(concat);
  const int axis = graph_.nodes[concat].As<ConcatOp>()->axis;
  std::vector<Layout> parts;
  Dim start;
  for (const NodeId input : graph_.nodes[concat].inputs) {
    const Dim& length = graph_.nodes[input].shape[axis];
    parts.push_back(whole.Narrowed(axis, start, length));
    start = start + length;
  }
  return parts;
}

Layout Storage::Destination(NodeId id) {
  const Key key(id, placement_.home[id]);
  if (const auto found = layouts_.find(key); found != layouts_.end()) return found->second;
  const Node& node = graph_.nodes[id];
  const std::optional<Layout> preferred = PreferredLayout(id, key.second);
  const bool usable = preferred.has_value() && CanWriteTo(node, *preferred);
  return layouts_.emplace(key, usable ? *preferred : NewBuffer(node, key.second, node.shape))
      .first->second;
}

Layout Storage::Source(NodeId id, Space space) {
  std::vector<NodeId> views;
  for (; graph_.nodes[id].IsView() && !layouts_.contains({id, space});
       id = graph_.nodes[id].inputs[0]) {
    views.push_back(id);
  }
  const auto found = layouts_.find({id, space});
  Layout layout = found != layouts_.end() ? found->second : SourceOfRoot(id, space);
  layouts_.emplace(Key(id, space), layout);
  for (const NodeId view : std::views::reverse(views)) {
    layout = View(view, space, layout);
    layouts_.emplace(Key(view, space), layout);
  }
  return layout;
}

Layout Storage::SourceWithContiguousRows(NodeId id, Space space) {
  Layout layout = Source(id, space);
  if (layout.HasContiguousRows()) return layout;
  Layout packed = NewBuffer(graph_.nodes[id], space, layout.shape());
  Copy(graph_.nodes[id], layout, packed);
  return packed;
}

Layout Storage::SourceOfRoot(NodeId id, Space space) {
  const Node& node = graph_.nodes[id];
  const Space home = placement_.home[id];
  // Only a weight can lack a layout in its home space, since every other value is written there
  // before it is read.
  if (space == home) {
    const WeightOp& weight = *node.As<WeightOp>();
    return writer_.AddBuffer(weight.live ? Buffer::TABLE : Buffer::WEIGHT, home, node.type,
                             node.shape, weight.name);
  }
  Layout from = Source(id, home);
  if (!from.IsContiguous()) {
    const Layout packed = NewBuffer(node, home, node.shape);
    Copy(node, from, packed);
    from = packed;
  }
  const std::optional<Layout> preferred = PreferredLayout(id, space);
  Layout to = preferred.has_value() && preferred->IsContiguous()
                  ? *preferred
                  : NewBuffer(node, space, node.shape);
  program::Transfer& transfer = *writer_.AddInstruction(to, node.origin).mutable_transfer();
  writer_.Write(from, *transfer.mutable_from());
  writer_.Write(to, *transfer.mutable_to());
  return to;
}

Layout Storage::View(NodeId id, Space space, const Layout& input) {
  const Node& node = graph_.nodes[id];
  if (const auto* transpose = node.As<TransposeOp>()) return input.Transposed(transpose->order);
  if (const auto* slice = node.As<SliceOp>()) return input.Sliced(*slice, node.shape);
  if (node.Is<BroadcastOp>()) return input.Stretched(node.shape);
  if (std::optional<Layout> reshaped = input.Reshaped(node.shape)) return *std::move(reshaped);

  if (const std::optional<Layout> preferred = PreferredLayout(id, space)) {
    if (const std::optional<Layout> to = preferred->Reshaped(input.shape())) {
      Copy(node, input, *to);
      return *preferred;
    }
  }
  const Layout to = NewBuffer(node, space, input.shape());
  Copy(node, input, to);
  return Layout::Contiguous(to.buffer(), node.shape);
}

void Storage::FillConcat(NodeId id) {
  const Node& node = graph_.nodes[id];
  const std::vector<Layout> parts = PartsOf(id);
  for (size_t i = 0; i < parts.size(); ++i)
    Copy(node, Source(node.inputs[i], placement_.home[id]), parts[i]);
}

void Storage::FillOutputs() {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const NodeId id = graph_.outputs[i].node;
    Copy(graph_.nodes[id], Source(id, Space::kHost), outputs_[i]);
  }
}

Layout Storage::NewBuffer(const Node& node, Space space, const Dims& shape) {
  return writer_.AddBuffer(node.constant ? Buffer::CONSTANT : Buffer::SCRATCH, space, node.type,
                           shape);
}

void Storage::Copy(const Node& node, const Layout& from, const Layout& to) {
  // The shapes are not compared. Their formulas may differ, but the graph's requirements make them
  // equal at run time.
  if (from.buffer() == to.buffer() && from.offset() == to.offset() &&
      from.strides() == to.strides())
    return;
  program::Launch& launch = *writer_.AddInstruction(to, node.origin).mutable_launch();
  *launch.mutable_kernel() = program::EncodeKernel(MapSpec{.input_types = {node.type}});
  writer_.Write(from, *launch.add_inputs());
  writer_.Write(to, *launch.mutable_output());
}

}  // namespace larder::graph
