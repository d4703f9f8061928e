#include "flow/graph/onnx/structure_digest.h"

#include <bit>
#include <cstdint>
#include <string>
#include <utility>

namespace larder::graph {
namespace {

// Every list is preceded by its length, so that different models cannot give the same bytes.
class Encoder {
 public:
  explicit Encoder(const OnnxModel& model) : model_(model) {}

  void Add(int64_t number) { bytes_.append(reinterpret_cast<const char*>(&number), sizeof number); }
  void Add(float number) { Add(int64_t{std::bit_cast<int32_t>(number)}); }
  void Add(std::monostate) {}
  void Add(DType type) { Add(static_cast<int64_t>(type)); }

  void Add(const std::string& text) {
    Add(std::ssize(text));
    bytes_ += text;
  }

  // By name, since the ids also count values that nothing needs.
  void Add(ValueId value) { Add(value == kAbsent ? "" : model_.names[value]); }
  void Add(WeightAttribute weight) { Add(weight.value); }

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
  void Add(const OnnxGraph& graph) { AddAll(graph.inputs, graph.outputs, graph.nodes); }
  void Add(const std::shared_ptr<OnnxGraph>& graph) { Add(*graph); }
  void Add(const AxisSpec& axis) { AddAll(axis.size.value_or(-1), axis.name); }
  void Add(const TensorSpec& spec) { AddAll(spec.name, spec.type, spec.axes); }
  void Add(const Weight& weight) { AddAll(weight.type, weight.shape); }

  template <typename... T>
  Sha256Digest Digest(const T&... parts) {
    AddAll(parts...);
    return Sha256Of(std::exchange(bytes_, {}));
  }

 private:
  template <typename... T>
  void AddAll(const T&... parts) {
    (Add(parts), ...);
  }

  const OnnxModel& model_;
  std::string bytes_;
};

}  // namespace

StructureDigest DigestStructure(const OnnxModel& model) {
  Encoder encoder(model);
  return {.operators = encoder.Digest(model.opset, model.graph),
          .inputs = encoder.Digest(model.inputs),
          .weight_shapes = encoder.Digest(model.weights)};
}

}  // namespace larder::graph
