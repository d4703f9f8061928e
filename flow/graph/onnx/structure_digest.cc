#include "flow/graph/onnx/structure_digest.h"

#include <bit>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace larder::graph {
namespace {

// Every list is preceded by its length, so that different models cannot give the same bytes.
class Encoder {
 public:
  explicit Encoder(const OnnxModel& model) : model_(model), serials_(model.names.size()) {}

  // Encodes a varint, since the time to hash grows with the number of bytes.
  void Add(int64_t number) {
    auto bits = static_cast<uint64_t>(number);
    for (; bits >= 0x80; bits >>= 7) bytes_.push_back(static_cast<char>(bits | 0x80));
    bytes_.push_back(static_cast<char>(bits));
  }
  void Add(float number) { Add(int64_t{std::bit_cast<int32_t>(number)}); }
  void Add(DType type) { Add(static_cast<int64_t>(type)); }

  void Add(const std::string& text) {
    Add(std::ssize(text));
    bytes_ += text;
  }

  // Numbers values in order of appearance, since ValueIds also count values that nothing needs. A
  // value's name is added at its first appearance.
  void Add(ValueId value) {
    const bool first = value != kAbsent && serials_[value] == 0;
    if (first) serials_[value] = ++serial_count_;
    Add(value == kAbsent ? 0 : serials_[value]);
    if (first) Add(model_.names[value]);
  }
  void Add(WeightAttribute weight) { Add(weight.value); }
  void Add(const OtherAttribute& attribute) { Add(attribute.proto); }

  template <typename List>
    requires requires(const List& list) { list.begin(); }
  void Add(const List& list) {
    Add(std::ssize(list));
    for (const auto& item : list) Add(item);
  }

  template <typename T>
  void Add(const std::pair<const std::string, T>& named) {
    AddAll(named.first, named.second);
  }

  void Add(const Attribute& attribute) {
    Add(static_cast<int64_t>(attribute.index()));
    std::visit([this](const auto& value) { this->Add(value); }, attribute);
  }

  void Add(const OnnxNode& node) {
    AddAll(node.op, node.name, node.inputs, node.outputs, node.attributes);
  }
  void Add(const OnnxGraph& graph) {
    AddAll(graph.inputs, graph.outputs, graph.nodes, graph.input_types, graph.output_types);
  }
  void Add(const std::shared_ptr<OnnxGraph>& graph) { Add(*graph); }
  void Add(const AxisSpec& axis) { AddAll(axis.size.value_or(-1), axis.name); }
  void Add(const TensorSpec& spec) { AddAll(spec.name, spec.type, spec.axes); }
  void Add(const Weight& weight) { AddAll(weight.type, weight.shape); }
  void Add(const OtherWeight& weight) { AddAll(int64_t{weight.element_type}, weight.shape); }

  template <typename... T>
  Sha256Digest Digest(const T&... parts) {
    bytes_.clear();
    AddAll(parts...);
    return Sha256Of(bytes_);
  }

 private:
  template <typename... T>
  void AddAll(const T&... parts) {
    (Add(parts), ...);
  }

  const OnnxModel& model_;
  std::vector<int64_t> serials_;
  int64_t serial_count_ = 0;
  std::string bytes_;
};

}  // namespace

StructureDigest DigestStructure(const OnnxModel& model) {
  Encoder encoder(model);
  return {.operators = encoder.Digest(model.opset, model.other_opsets, model.graph),
          .inputs = encoder.Digest(model.inputs),
          .weight_shapes = encoder.Digest(model.weights, model.other_weights)};
}

}  // namespace larder::graph
