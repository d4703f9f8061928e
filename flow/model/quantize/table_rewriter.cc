#include "flow/model/quantize/table_rewriter.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <filesystem>
#include <set>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "base/status.h"
#include "flow/graph/onnx/decode_tensor.h"
#include "flow/graph/onnx/messages.h"
#include "flow/graph/onnx/model_writer.h"
#include "flow/graph/onnx/parse_model.h"
#include "flow/model/quantize/table_arrays.h"
#include "flow/model/tables/bound_table.h"
#include "ps/store/converted_store.h"

namespace larder {
namespace {

constexpr std::string_view kRuntimeDomain = "com.microsoft";
// The first version of the file format that has 4-bit integers.
constexpr int64_t kIrVersionOfNibbles = 10;
// Before this version, every initializer is an input too.
constexpr int64_t kIrVersionOfPlainInitializers = 4;

void ForEachGraph(onnx::GraphProto& graph, absl::FunctionRef<void(onnx::GraphProto&)> visit) {
  visit(graph);
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) ForEachGraph(*attribute.mutable_g(), visit);
    }
  }
}

bool GathersRowsOf(const onnx::NodeProto& node, const std::string& table) {
  const auto names_rows = [](const onnx::AttributeProto& attribute) {
    return attribute.name() == "axis" && (attribute.i() == 0 || attribute.i() == -2);
  };
  return node.op_type() == "Gather" && (node.domain().empty() || node.domain() == "ai.onnx") &&
         node.input_size() == 2 && node.input(0) == table && node.output_size() == 1 &&
         std::ranges::all_of(node.attribute(), names_rows);
}

template <typename List>
void EraseNamed(const std::string& name, List& list) {
  list.erase(std::remove_if(list.begin(), list.end(),
                            [&](const auto& each) { return each.name() == name; }),
             list.end());
}

void AddIntAttribute(const char* name, int64_t value, onnx::NodeProto& node) {
  onnx::AttributeProto& attribute = *node.add_attribute();
  attribute.set_name(name);
  attribute.set_type(onnx::AttributeProto::INT);
  attribute.set_i(value);
}

// Changes the graph and the declarations of one model, table by table.
class GraphEditor {
 public:
  explicit GraphEditor(onnx::ModelProto& model) : model_(model), graph_(*model.mutable_graph()) {
    ForEachGraph(graph_, [&](onnx::GraphProto& graph) {
      for (const auto& input : graph.input()) taken_.insert(input.name());
      for (const auto& tensor : graph.initializer()) taken_.insert(tensor.name());
      for (const auto& node : graph.node())
        taken_.insert(node.output().begin(), node.output().end());
    });
    // Initializers that are inputs for that reason alone must not become optional inputs.
    if (model.ir_version() >= kIrVersionOfPlainInitializers) return;
    for (const auto& tensor : graph_.initializer())
      EraseNamed(tensor.name(), *graph_.mutable_input());
    model.set_ir_version(kIrVersionOfPlainInitializers);
  }

  void NarrowToFloat16(onnx::TensorProto& table) {
    Retype(table, onnx::TensorProto::FLOAT16);
    ForEachGraph(graph_, [&](onnx::GraphProto& graph) {
      auto& nodes = *graph.mutable_node();
      for (int i = 0; i < nodes.size(); ++i) {
        if (!GathersRowsOf(nodes[i], table.name())) continue;
        onnx::NodeProto& cast = *nodes.Add();
        cast.set_op_type("Cast");
        cast.add_output(nodes[i].output(0));
        cast.add_input(NewName(nodes[i].output(0) + ".float16"));
        AddIntAttribute("to", onnx::TensorProto::FLOAT, cast);
        nodes[i].set_output(0, cast.input(0));
        std::rotate(nodes.pointer_begin() + i + 1, nodes.pointer_end() - 1, nodes.pointer_end());
      }
    });
  }

  // Returns the new initializers for the scales and the zero points, which have no data yet.
  std::pair<onnx::TensorProto*, onnx::TensorProto*> Quantize(onnx::TensorProto& table, int bits) {
    const int code_type = bits == 8 ? onnx::TensorProto::UINT8 : onnx::TensorProto::UINT4;
    onnx::TensorProto* const scales = AddColumn(table, ".scales", table.data_type());
    onnx::TensorProto* const zero_points = AddColumn(table, ".zero_points", code_type);
    Retype(table, code_type);
    const auto block_size = static_cast<int64_t>(
        std::bit_ceil<uint64_t>(std::max(table.dims(1), Quantization::kBlockUnit)));
    ForEachGraph(graph_, [&](onnx::GraphProto& graph) {
      for (onnx::NodeProto& node : *graph.mutable_node()) {
        if (!GathersRowsOf(node, table.name())) continue;
        node.set_domain(kRuntimeDomain);
        node.set_op_type("GatherBlockQuantized");
        node.add_input(scales->name());
        node.add_input(zero_points->name());
        node.clear_attribute();
        AddIntAttribute("block_size", block_size, node);
        if (bits == 8) AddIntAttribute("bits", bits, node);
      }
    });
    if (bits == 4) model_.set_ir_version(std::max(model_.ir_version(), kIrVersionOfNibbles));
    if (std::ranges::count(model_.opset_import(), kRuntimeDomain,
                           &onnx::OperatorSetIdProto::domain) == 0) {
      onnx::OperatorSetIdProto& opset = *model_.add_opset_import();
      opset.set_domain(kRuntimeDomain);
      opset.set_version(1);
    }
    return {scales, zero_points};
  }

 private:
  std::string NewName(std::string name) {
    while (!taken_.insert(name).second) name += '_';
    return name;
  }

  // The table keeps its name, by which configs and stores know it.
  void Retype(onnx::TensorProto& table, int type) {
    table.set_data_type(type);
    EraseNamed(table.name(), *graph_.mutable_input());
    ForEachGraph(graph_, [&](onnx::GraphProto& graph) {
      EraseNamed(table.name(), *graph.mutable_value_info());
    });
  }

  onnx::TensorProto* AddColumn(const onnx::TensorProto& table, const char* suffix, int type) {
    onnx::TensorProto& column = *graph_.add_initializer();
    column.set_name(NewName(table.name() + suffix));
    column.set_data_type(type);
    column.add_dims(table.dims(0));
    column.add_dims(1);
    return &column;
  }

  onnx::ModelProto& model_;
  onnx::GraphProto& graph_;
  std::set<std::string> taken_;
};

}  // namespace

TableRewriter::TableRewriter(std::shared_ptr<const File> file)
    : proto_(std::make_unique<onnx::ModelProto>()), files_(std::move(file)) {}

TableRewriter::~TableRewriter() = default;

absl::StatusOr<std::unique_ptr<TableRewriter>> TableRewriter::Open(const std::string& path) {
  LARDER_ASSIGN_OR_RETURN(File file, File::Open(path));
  std::unique_ptr<TableRewriter> rewriter(
      new TableRewriter(std::make_shared<const File>(std::move(file))));
  absl::Status status = graph::ParseModel(*rewriter->files_.opened().front(), *rewriter->proto_);
  if (status.ok()) status = graph::CheckTensorsExist(*rewriter->proto_, rewriter->files_);
  LARDER_RETURN_IF_ERROR(Annotate(status, path));
  return rewriter;
}

bool TableRewriter::CanRewrite(const std::string& table) const {
  int declarations = 0;
  bool is_only_gathered = true;
  onnx::GraphProto& main = *proto_->mutable_graph();
  ForEachGraph(main, [&](const onnx::GraphProto& graph) {
    const auto name_of = &onnx::ValueInfoProto::name;
    declarations +=
        static_cast<int>(std::ranges::count(graph.initializer(), table, &onnx::TensorProto::name));
    // A subgraph that has a value of the same name hides the table.
    is_only_gathered &= std::ranges::count(graph.output(), table, name_of) == 0 &&
                        (&graph == &main || std::ranges::count(graph.input(), table, name_of) == 0);
    for (const onnx::NodeProto& node : graph.node()) {
      is_only_gathered &=
          std::ranges::count(node.output(), table) == 0 &&
          std::ranges::count(node.input(), table) == (GathersRowsOf(node, table) ? 1 : 0);
    }
  });
  const auto found = std::ranges::find(main.initializer(), table, &onnx::TensorProto::name);
  return is_only_gathered && declarations == 1 && found != main.initializer().end() &&
         found->dims_size() == 2;
}

void TableRewriter::Add(std::string table, const RowFormat& format) {
  tables_.emplace_back(std::move(table), format);
}

absl::Status TableRewriter::Write(const std::string& path, const Progress& progress) {
  const auto tensor_of = [&](const std::string& name) -> onnx::TensorProto& {
    return *std::ranges::find(*proto_->mutable_graph()->mutable_initializer(), name,
                              &onnx::TensorProto::name);
  };
  graph::OnnxModel originals;
  double total = 0;
  for (const auto& [name, format] : tables_) {
    LARDER_ASSIGN_OR_RETURN(originals.weights[name], graph::DecodeWeight(tensor_of(name), files_));
    total += static_cast<double>(originals.weights[name].size);
  }
  LARDER_ASSIGN_OR_RETURN(graph::ModelWriter writer, graph::ModelWriter::Create(path, files_));
  GraphEditor editor(*proto_);
  double done = 0;
  for (const auto& [name, format] : tables_) {
    LARDER_ASSIGN_OR_RETURN(const auto own, OpenOwnTable(name, originals, /*direct_io=*/false));
    const auto count_rows = [&](int64_t rows) {
      done += static_cast<double>(rows * own->schema().row_size());
      return progress(done / total);
    };
    TableArrays arrays = {.values = &tensor_of(name)};
    if (const Quantization* form = format.quantization()) {
      std::tie(arrays.scales, arrays.zero_points) = editor.Quantize(*arrays.values, form->bits);
    } else {
      editor.NarrowToFloat16(*arrays.values);
    }
    LARDER_RETURN_IF_ERROR(WriteTableArrays(*ps::ConvertRows(own, format), arrays,
                                            std::filesystem::path(path).parent_path(), count_rows,
                                            writer));
  }
  return writer.Commit(*proto_);
}

}  // namespace larder
