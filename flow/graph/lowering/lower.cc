#include "flow/graph/lowering/lower.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "flow/graph/lowering/lookup_origin.h"
#include "flow/graph/lowering/placement.h"
#include "flow/graph/lowering/program_writer.h"
#include "flow/graph/lowering/storage.h"
#include "flow/graph/table_layout.h"
#include "flow/program/kernel_codec.h"

namespace larder::graph {
namespace {

class Lowering {
 public:
  Lowering(const Graph& graph, const Target& target)
      : graph_(graph),
        placement_(Place(graph, target)),
        storage_(graph, placement_, writer_),
        origins_(graph) {
    for (const std::string& features : target.group) writer_.program().add_devices(features);
    if (target.group.empty()) writer_.program().add_devices(target.features);
  }

  program::Program Run() && {
    const absl::Span<const NodeId> order = placement_.order;
    for (const NodeId id : order.first(placement_.first_row_wise)) Emit(id);
    FinishStage();
    if (placement_.rows.has_value()) {
      program::RowWise& row_wise = *writer_.program().mutable_row_wise();
      row_wise.set_rows(writer_.SizeOf(*placement_.rows));
      row_wise.set_first_instruction(writer_.program().run_size());
    }
    for (const NodeId id : order.subspan(placement_.first_row_wise)) Emit(id);
    storage_.FillOutputs();
    NoteTablesReadWhole();
    SpreadTables(writer_.program());
    for (const auto& [sizes, reason] : graph_.requirements) {
      program::Requirement& requirement = *writer_.program().add_requirements();
      requirement.set_left(writer_.SizeOf(sizes.first));
      requirement.set_right(writer_.SizeOf(sizes.second));
      requirement.set_complaint(reason.complaint);
      requirement.set_assumed(reason.kind != Requirement::Kind::kNeeded);
    }
    return std::move(writer_.program());
  }

 private:
  void Emit(NodeId id) {
    const Node& node = graph_.nodes[id];
    if (!node.Is<LookupOp>() || placement_.stage[id] != stage_number_) FinishStage();
    if (node.Is<LookupOp>()) EmitLookup(id);
    if (node.Is<KernelOp>()) EmitLaunch(id);
    if (node.Is<SizesOp>()) EmitSizes(id);
    if (node.Is<ConcatOp>()) storage_.FillConcat(id);
  }

  void EmitLaunch(NodeId id) {
    const Node& node = graph_.nodes[id];
    const Space space = placement_.home[id];
    program::Launch launch;
    *launch.mutable_kernel() = program::EncodeKernel(node.As<KernelOp>()->spec);
    const size_t first_constant = node.inputs.size() - ConstantCountOf(node.As<KernelOp>()->spec);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if ((node.Is<DenseSpec>() && i == 0) || (node.Is<RowProductSpec>() && i < 2)) {
        writer_.Write(storage_.SourceWithContiguousRows(node.inputs[i], space),
                      *launch.add_inputs());
      } else {
        writer_.Write(storage_.Source(node.inputs[i], space),
                      i >= first_constant ? *launch.add_constants() : *launch.add_inputs());
      }
    }
    const Layout output = storage_.Destination(id);
    writer_.Write(output, *launch.mutable_output());
    *writer_.AddInstruction(output, node.origin).mutable_launch() = std::move(launch);
  }

  void EmitSizes(NodeId id) {
    const Node& node = graph_.nodes[id];
    const Layout output = storage_.Destination(id);
    program::WriteSizes& write = *writer_.AddInstruction(output, node.origin).mutable_write_sizes();
    for (const Dim& value : node.As<SizesOp>()->values) write.add_values(writer_.SizeOf(value));
    writer_.Write(output, *write.mutable_output());
  }

  void EmitLookup(NodeId id) {
    const Node& node = graph_.nodes[id];
    const LookupOp& op = *node.As<LookupOp>();
    stage_number_ = placement_.stage[id];
    program::TableLookup& lookup = *stage_.add_lookups();
    lookup.set_table(TableOf(node.inputs[0]));
    NoteIdInputs(node.inputs[1], *writer_.program().mutable_tables(TableOf(node.inputs[0])));
    lookup.set_pooling(static_cast<uint32_t>(op.pooling));
    if (op.padding_id.has_value()) lookup.set_padding_id(*op.padding_id);
    lookup.set_ends_with_ids(op.ends_with_ids);
    writer_.Write(storage_.Source(node.inputs[1], Space::kHost), *lookup.mutable_ids());
    if (op.has_offsets)
      writer_.Write(storage_.Source(node.inputs[2], Space::kHost), *lookup.mutable_offsets());
    if (op.has_weights)
      writer_.Write(storage_.Source(node.inputs.back(), Space::kHost), *lookup.mutable_weights());
    writer_.Write(storage_.Destination(id), *lookup.mutable_output());

    const LookupOrigin origin = origins_.Of(node);
    lookup.set_bags_per_row(writer_.SizeOf(origin.bags_per_row));
    lookup.set_row_count(writer_.SizeOf(origin.row_count));
    lookup.set_offsets_name(origin.offsets_name);
  }

  void FinishStage() {
    if (stage_.lookups().empty()) return;
    stage_.Swap(writer_.program().add_run()->mutable_lookups());
  }

  int TableOf(NodeId weight) {
    const auto [entry, fresh] = tables_.try_emplace(weight, writer_.program().tables_size());
    if (fresh) {
      const Node& node = graph_.nodes[weight];
      program::Table& table = *writer_.program().add_tables();
      table.set_name(node.As<WeightOp>()->name);
      table.set_indirect(node.As<WeightOp>()->indirect);
      table.set_type(static_cast<uint32_t>(node.type));
      table.set_rows(node.shape[0].constant().value_or(0));
      table.set_width(node.shape[1].constant().value_or(0));
    }
    return entry->second;
  }

  void NoteIdInputs(NodeId ids, program::Table& table) const {
    std::set<NodeId> seen = {ids};
    for (std::vector<NodeId> pending = {ids}; !pending.empty();) {
      const Node& node = graph_.nodes[pending.back()];
      pending.pop_back();
      const auto* input = node.As<InputOp>();
      if (input != nullptr && std::ranges::count(table.id_inputs(), input->name) == 0)
        table.add_id_inputs(input->name);
      if (!node.IsView() && !node.Is<ConcatOp, GatherSpec>()) continue;
      for (const NodeId source : node.inputs) {
        if (seen.insert(source).second) pending.push_back(source);
        if (node.Is<GatherSpec>()) break;  // A gather's indices only select among its data.
      }
    }
  }

  void NoteTablesReadWhole() {
    for (const Node& node : graph_.nodes) {
      for (size_t i = node.Is<LookupOp>() ? 1 : 0; i < node.inputs.size(); ++i) {
        // A pass may have found that nothing needs the lookups of a live table.
        if (const auto* weight = graph_.nodes[node.inputs[i]].As<WeightOp>();
            weight && weight->live)
          writer_.program().mutable_tables(TableOf(node.inputs[i]))->set_multiplied_by(node.origin);
        const auto table = tables_.find(node.inputs[i]);
        if (table != tables_.end() && graph_.nodes[node.inputs[i]].constant)
          writer_.program().mutable_tables(table->second)->set_read_whole_by(node.origin);
      }
    }
  }

  const Graph& graph_;
  const Placement placement_;
  ProgramWriter writer_;
  Storage storage_;
  const LookupOrigins origins_;
  std::map<NodeId, int> tables_;
  // The lookups that will form the next instruction.
  program::Lookups stage_;
  int stage_number_ = 0;
};

}  // namespace

program::Program Lower(const Graph& graph, const Target& target) {
  return Lowering(graph, target).Run();
}

}  // namespace larder::graph
