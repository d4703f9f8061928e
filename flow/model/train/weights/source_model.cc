#include "flow/model/train/weights/source_model.h"

#include <sys/stat.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "flow/graph/onnx/convert.h"
#include "flow/graph/onnx/messages.h"
#include "flow/graph/onnx/parse_model.h"

namespace larder::train {
namespace {

// PyTorch's optimiser merges no larger initializers, so a larger table that is looked up twice is
// one table.
constexpr int64_t kLargestMergedTable = 1024;

// Reads the metadata that PyTorch's exporters leave, and the names that frameworks give.
class ExporterNotes {
 public:
  explicit ExporterNotes(const onnx::ModelProto& model) {
    const onnx::GraphProto& graph = model.graph();
    for (const auto& entry : graph.metadata_props()) {
      if (entry.key() == "pkg.torch.export.ExportedProgram.graph_signature")
        signature_ = entry.value();
    }
    for (const onnx::ValueInfoProto& value : graph.value_info()) {
      for (const auto& entry : value.metadata_props()) {
        if (entry.key() == "pkg.torch.export.graph_signature.InputSpec.kind") {
          declared_[value.name()] =
              entry.value() == "PARAMETER" ? Provenance::kParameter : Provenance::kBuffer;
        }
        if (entry.key() == "pkg.onnxscript.optimizer.folded_from")
          NoteFolded(value.name(), entry.value());
      }
    }
    is_torch_script_ = model.producer_name() == "pytorch" && declared_.empty() &&
                       std::ranges::none_of(graph.node(), [](const onnx::NodeProto& node) {
                         return node.name().starts_with("node_");
                       });
  }

  Provenance Of(const std::string& name) const {
    if (const auto found = declared_.find(name); found != declared_.end()) return found->second;
    const auto mentions = [&](std::initializer_list<std::string_view> words) {
      return std::ranges::any_of(words, [&](auto word) { return absl::StrContains(name, word); });
    };
    if (mentions({"running_mean", "running_var", "moving_mean", "moving_variance"}))
      return Provenance::kBuffer;
    if (name.ends_with("weight") || name.ends_with("bias") || mentions({"ReadVariableOp"}))
      return Provenance::kParameter;
    if (!declared_.empty()) return Provenance::kGenerated;
    return IsTorchScriptAttribute(name) ? Provenance::kParameterOrBuffer : Provenance::kUnknown;
  }

  // Whether the name is that of a module's attribute, and not one that the exporter made up.
  bool IsTorchScriptAttribute(const std::string& name) const {
    return is_torch_script_ && name.find_first_of("/:") == std::string::npos;
  }

  std::string FoldedFrom(const std::string& name) const {
    return folded_from_.contains(name) ? folded_from_.at(name) : "";
  }

  // The names of the module's parameters, if the exporter lists them.
  std::vector<std::string_view> Parameters() const {
    std::vector<std::string_view> names = absl::StrSplit(signature_, "PARAMETER target='");
    names.erase(names.begin(), names.begin() + (names.empty() ? 0 : 1));
    for (std::string_view& name : names) name = name.substr(0, name.find('\''));
    return names;
  }

  bool is_torch_script() const { return is_torch_script_; }

 private:
  // `sources` is a list in Python's syntax.
  void NoteFolded(const std::string& name, std::string_view sources) {
    for (const std::string_view source : absl::StrSplit(sources, '\'')) {
      const auto is = [&](std::string_view kind) {
        return absl::StrContains(signature_, absl::StrCat(kind, " target='", source, "'"));
      };
      if (is("PARAMETER")) {
        declared_[name] = Provenance::kParameter;
        folded_from_[name] = source;
      }
      if (is("BUFFER") || is("CONSTANT_TENSOR")) declared_.emplace(name, Provenance::kBuffer);
    }
  }

  std::string_view signature_;
  std::map<std::string, Provenance> declared_;
  std::map<std::string, std::string> folded_from_;
  bool is_torch_script_ = false;
};

bool ReadsValues(const onnx::NodeProto& node, const std::string& name) {
  if (node.op_type() == "Shape" || node.op_type() == "Size") return false;
  if (node.op_type() == "CastLike") return node.input_size() > 0 && node.input(0) == name;
  return std::ranges::count(node.input(), name) > 0;
}

bool IsAliasOf(const onnx::NodeProto& node, const std::string& name) {
  return node.op_type() == "Identity" && node.output_size() == 1 && ReadsValues(node, name);
}

// For each value's name, the nodes that have the value among their inputs, in the graph's order.
using Readers = std::map<std::string, std::vector<onnx::NodeProto*>>;

Readers ReadersOf(onnx::GraphProto& graph) {
  Readers readers;
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (const std::string& input : node.input()) {
      std::vector<onnx::NodeProto*>& nodes = readers[input];
      if (nodes.empty() || nodes.back() != &node) nodes.push_back(&node);
    }
  }
  return readers;
}

void RemoveNodes(const std::set<const onnx::NodeProto*>& unwanted, onnx::GraphProto& graph) {
  auto& nodes = *graph.mutable_node();
  const auto removed =
      std::stable_partition(nodes.pointer_begin(), nodes.pointer_end(),
                            [&](const onnx::NodeProto* node) { return !unwanted.contains(node); });
  nodes.erase(nodes.begin() + (removed - nodes.pointer_begin()), nodes.end());
}

int64_t ElementsOf(const onnx::TensorProto& tensor) {
  int64_t count = 1;
  for (const int64_t size : tensor.dims()) count *= size;
  return count;
}

}  // namespace

SourceModel::SourceModel(std::shared_ptr<const File> file)
    : proto_(std::make_unique<onnx::ModelProto>()), files_(std::move(file)) {}

SourceModel::~SourceModel() = default;

absl::StatusOr<std::unique_ptr<SourceModel>> SourceModel::Read(const std::string& path) {
  LARDER_ASSIGN_OR_RETURN(File file, File::Open(path));
  std::unique_ptr<SourceModel> source(
      new SourceModel(std::make_shared<const File>(std::move(file))));
  LARDER_RETURN_IF_ERROR(Annotate(source->Load(), path));
  return source;
}

absl::Status SourceModel::Load() {
  LARDER_RETURN_IF_ERROR(graph::ParseModel(*files_.opened().front(), *proto_));
  LARDER_ASSIGN_OR_RETURN(original_, graph::Convert(*proto_, files_));
  model_ = original_;
  const ExporterNotes notes(*proto_);
  for (const onnx::TensorProto& tensor : proto_->graph().initializer())
    stored_[tensor.name()] = {.provenance = notes.Of(tensor.name()),
                              .folded_from = notes.FoldedFrom(tensor.name())};
  // Some converters write every weight as a node.
  const Provenance of_nodes = stored_.empty() ? Provenance::kUnknown : Provenance::kConstantNode;
  for (const onnx::NodeProto& node : proto_->graph().node()) {
    if (node.op_type() == "Constant" && node.output_size() == 1 && node.attribute_size() == 1 &&
        node.attribute(0).has_t()) {
      stored_[node.output(0)] = {of_nodes};
    }
  }
  // The trained model also copies the tensors that nothing reads. They are checked now, so that a
  // missing tensor does not fail a long run at its end.
  return graph::CheckTensorsExist(*proto_, files_);
}

const std::string& SourceModel::OriginOf(const std::string& name) const {
  const auto found = stored_.find(name);
  return found == stored_.end() || found->second.copy_of.empty() ? name : found->second.copy_of;
}

bool SourceModel::NamesEveryParameter() const {
  const ExporterNotes notes(*proto_);
  if (const std::vector<std::string_view> names = notes.Parameters(); !names.empty())
    return std::ranges::all_of(names,
                               [&](std::string_view name) { return stored_.contains(name); });
  // The TorchScript exporter keeps merged weights' names as aliases. An optimiser would have
  // removed those, but also every Constant node.
  return notes.is_torch_script() &&
         std::ranges::any_of(proto_->graph().node(), [&](const onnx::NodeProto& node) {
           return node.op_type() == "Constant" ||
                  (node.op_type() == "Identity" && stored_.contains(node.input(0)));
         });
}

absl::Status SourceModel::Unmerge(const std::set<std::string>& names, bool separates_uses) {
  if (names.empty()) return absl::OkStatus();
  onnx::GraphProto& graph = *proto_->mutable_graph();
  const ExporterNotes notes(*proto_);
  Readers readers = ReadersOf(graph);
  std::set<std::string> taken_names(model_.names.begin(), model_.names.end());
  std::set<const onnx::NodeProto*> aliases;
  const int count = graph.initializer_size();
  for (int i = 0; i < count; ++i) {
    const onnx::TensorProto& merged = graph.initializer(i);
    if (!names.contains(merged.name())) continue;
    int uses = 0;
    for (onnx::NodeProto* node : readers[merged.name()]) {
      // The TorchScript exporter keeps the name of each merged weight, as an Identity of the first.
      if (IsAliasOf(*node, merged.name())) {
        AddCopy(merged, node->output(0), notes.Of(node->output(0)));
        aliases.insert(node);
      } else if (separates_uses && ReadsValues(*node, merged.name())) {
        SeparateUses(merged, *node, uses, taken_names);
      }
    }
  }
  if (graph.initializer_size() == count) return absl::OkStatus();
  RemoveNodes(aliases, graph);
  LARDER_ASSIGN_OR_RETURN(model_, graph::Convert(*proto_, files_));
  return absl::OkStatus();
}

void SourceModel::SeparateUses(const onnx::TensorProto& merged, onnx::NodeProto& node, int& uses,
                               std::set<std::string>& taken_names) {
  for (std::string& input : *node.mutable_input()) {
    if (input != merged.name() || ++uses == 1) continue;
    if (node.op_type() == "Gather" && ElementsOf(merged) > kLargestMergedTable) continue;
    absl::StrAppend(&input, ".use", uses);
    while (!taken_names.insert(input).second) input += '_';
    AddCopy(merged, input, stored_[merged.name()].provenance);
  }
}

absl::Status SourceModel::RestoreAliases(
    absl::FunctionRef<bool(const std::string& merged, const std::string& alias)> is_wanted) {
  onnx::GraphProto& graph = *proto_->mutable_graph();
  const ExporterNotes notes(*proto_);
  Readers readers = ReadersOf(graph);
  std::set<const onnx::NodeProto*> aliases;
  const int count = graph.initializer_size();
  for (int i = 0; i < count; ++i) {
    const onnx::TensorProto& merged = graph.initializer(i);
    const auto weight = model_.weights.find(merged.name());
    if (weight == model_.weights.end() || !IsFloatingPoint(weight->second.type)) continue;
    for (const onnx::NodeProto* node : readers[merged.name()]) {
      if (IsAliasOf(*node, merged.name()) && notes.IsTorchScriptAttribute(node->output(0)) &&
          is_wanted(merged.name(), node->output(0))) {
        AddCopy(merged, node->output(0), notes.Of(node->output(0)));
        aliases.insert(node);
      }
    }
  }
  if (aliases.empty()) return absl::OkStatus();
  RemoveNodes(aliases, graph);
  LARDER_ASSIGN_OR_RETURN(model_, graph::Convert(*proto_, files_));
  return absl::OkStatus();
}

void SourceModel::AddCopy(const onnx::TensorProto& merged, const std::string& name,
                          Provenance provenance) {
  onnx::GraphProto& graph = *proto_->mutable_graph();
  onnx::TensorProto& copy = *graph.add_initializer() = merged;
  copy.set_name(name);
  stored_[name] = {provenance, merged.name()};
  // Before version 4 of the format, every initializer is an input too.
  const auto input = std::ranges::find(graph.input(), merged.name(), &onnx::ValueInfoProto::name);
  if (input == graph.input().end()) return;
  const onnx::ValueInfoProto& declared = *input;
  (*graph.add_input() = declared).set_name(name);
}

absl::Status SourceModel::CheckIsNotOwnFile(const std::string& path) const {
  struct stat about{};
  const auto is_it = [&](const std::shared_ptr<const File>& file) {
    return file->version().device == about.st_dev && file->version().inode == about.st_ino;
  };
  if (stat(path.c_str(), &about) == 0 && std::ranges::any_of(files_.opened(), is_it))
    return absl::InvalidArgumentError(absl::StrCat(path, ": is a file of the model being trained"));
  return absl::OkStatus();
}

absl::Status SourceModel::Write(const std::string& path,
                                const std::map<std::string, WeightStream>& replacements,
                                ThreadPool* pool) {
  LARDER_ASSIGN_OR_RETURN(graph::ModelWriter writer, graph::ModelWriter::Create(path, files_));
  std::vector<graph::ModelWriter::Replacement> replaced;
  const auto replace = [&](const std::string& name, onnx::TensorProto& tensor) {
    if (const auto found = replacements.find(name); found != replacements.end())
      replaced.push_back({&tensor, model_.weights.at(name).size, &found->second});
  };
  onnx::ModelProto result = *proto_;
  for (onnx::TensorProto& tensor : *result.mutable_graph()->mutable_initializer())
    replace(tensor.name(), tensor);
  for (onnx::NodeProto& node : *result.mutable_graph()->mutable_node()) {
    if (node.output_size() == 1 && stored_.contains(node.output(0)))
      replace(node.output(0), *node.mutable_attribute(0)->mutable_t());
  }
  LARDER_RETURN_IF_ERROR(writer.ReplaceAll(replaced, pool));
  return writer.Commit(result);
}

}  // namespace larder::train
