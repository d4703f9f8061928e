#include "flow/graph/import/quantized_tables.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/numbers/rounding.h"
#include "flow/graph/import/hoist_lookups.h"
#include "flow/graph/onnx/is_one_of.h"
#include "flow/graph/onnx/quantized_rows.h"

namespace larder::graph {
namespace {

constexpr std::string_view kBlockGather = "com.microsoft.GatherBlockQuantized";

// Who reads each value. A subgraph is replaced by a copy when it is indexed, so that its nodes can
// be changed.
class Readers {
 public:
  explicit Readers(OnnxModel& model) {
    Index(model.graph);
    for (const OptionalInput& input : model.optional_inputs) exposed_.insert(input.value);
  }

  // Whether the value is a graph's output, or a weight that callers may replace.
  bool IsExposed(ValueId value) const { return exposed_.contains(value); }

  // Empty unless all readers take the value as their first input only, and have one output.
  std::vector<OnnxNode*> Of(ValueId value) const {
    const auto found = readers_.find(value);
    const auto reads_as_data = [&](const OnnxNode* node) {
      return node->inputs[0] == value && std::ranges::count(node->inputs, value) == 1 &&
             node->outputs.size() == 1;
    };
    if (found == readers_.end() || IsExposed(value) ||
        !std::ranges::all_of(found->second, reads_as_data)) {
      return {};
    }
    return found->second;
  }

 private:
  void Index(OnnxGraph& graph) {
    exposed_.insert(graph.outputs.begin(), graph.outputs.end());
    for (OnnxNode& node : graph.nodes) {
      for (const ValueId input : node.inputs) readers_[input].push_back(&node);
      for (auto& [name, attribute] : node.attributes) {
        if (const auto* weight = std::get_if<WeightAttribute>(&attribute))
          exposed_.insert(weight->value);
        auto* inner = std::get_if<std::shared_ptr<OnnxGraph>>(&attribute);
        if (inner != nullptr) Index(*(*inner = std::make_shared<OnnxGraph>(**inner)));
      }
    }
  }

  std::map<ValueId, std::vector<OnnxNode*>> readers_;
  std::set<ValueId> exposed_;
};

// A weight as an array of elements, with its shape in elements.
struct QuantizedArray {
  QuantizedRows::Part part;
  Shape shape;
  // Whether the weight's own type has four bits, so that its rows need not start at whole bytes.
  bool has_nibbles = false;
};

// What a node's attributes and operands say about how a matrix is dequantised.
struct Dequantizer {
  enum class Granularity : uint8_t { kTable, kRow, kBlock };

  ValueId scales = kAbsent;
  ValueId zero_points = kAbsent;
  Granularity granularity = Granularity::kTable;
  int64_t block_size = 0;
  // For GatherBlockQuantized, how many bits of a uint8 weight make one code. Otherwise 0.
  int64_t bits_in_bytes = 0;

  friend bool operator==(const Dequantizer&, const Dequantizer&) = default;
};

// Empty if the node has an attribute that is not among `defaults`, or that is no integer.
std::optional<std::map<std::string_view, int64_t>> IntegersOf(
    const OnnxNode& node, std::map<std::string_view, int64_t> defaults) {
  for (const auto& [name, attribute] : node.attributes) {
    const auto* number = std::get_if<int64_t>(&attribute);
    if (number == nullptr || !defaults.contains(name)) return std::nullopt;
    defaults[name] = *number;
  }
  return defaults;
}

bool IsAxisOfMatrix(int64_t attribute, int axis) {
  return attribute == axis || attribute == axis - 2;
}

ValueId InputOrAbsent(const OnnxNode& node, size_t index) {
  return index < node.inputs.size() ? node.inputs[index] : kAbsent;
}

class TablePacker {
 public:
  explicit TablePacker(OnnxModel& model) : model_(model), readers_(model) {}

  void PackIfTable(ValueId codes) {
    std::vector<OnnxNode*> nodes;
    std::optional<Dequantizer> common;
    for (OnnxNode* reader : readers_.Of(codes)) {
      const bool gathers_first = GathersRows(*reader);
      const std::vector<OnnxNode*> next =
          gathers_first ? readers_.Of(reader->outputs[0]) : std::vector{reader};
      if (next.empty()) return;
      for (OnnxNode* node : next) {
        const std::optional<Dequantizer> own = gathers_first ? AfterGather(*node) : OfTable(*node);
        if (!own.has_value() || *own != common.value_or(*own)) return;
        common = own;
        nodes.push_back(node);
      }
    }
    std::optional<Weight> table = common ? TableOf(codes, *common) : std::nullopt;
    if (!table.has_value()) return;
    for (OnnxNode* node : nodes) Simplify(*node, codes);
    model_.other_weights.erase(model_.names[codes]);
    model_.weights[model_.names[codes]] = *std::move(table);
    operands_.insert({common->scales, common->zero_points});
  }

  // Drops the scales and zero points that only the tables used, which are no dense weights.
  void DropUnusedOperands() {
    for (const OnnxNode& node : model_.graph.nodes)
      node.ForEachUse([&](ValueId value) { operands_.erase(value); });
    for (const ValueId value : operands_) {
      if (value == kAbsent || readers_.IsExposed(value)) continue;
      model_.weights.erase(model_.names[value]);
      model_.other_weights.erase(model_.names[value]);
    }
  }

 private:
  // Takes the dequantisation out of a node.
  void Simplify(OnnxNode& node, ValueId codes) const {
    const bool gathers = node.op == kBlockGather;
    node.op = gathers ? "Gather" : "Identity";
    node.inputs.resize(gathers ? 2 : 1);
    node.attributes.clear();
    if (gathers || node.inputs[0] != codes) return;
    // The lookups must read the weight itself, also where they are left to the fallback.
    for (OnnxNode* gather : readers_.Of(node.outputs[0])) gather->inputs[0] = codes;
    node.outputs.clear();
  }

  std::optional<QuantizedArray> ArrayOf(ValueId value) const {
    if (value == kAbsent || readers_.IsExposed(value)) return std::nullopt;
    const std::string& name = model_.names[value];
    if (const auto found = model_.weights.find(name); found != model_.weights.end()) {
      const Weight& weight = found->second;
      if (weight.quantized != nullptr) return std::nullopt;
      return QuantizedArray{{.array = weight,
                             .bits = static_cast<int>(8 * SizeOf(weight.type)),
                             .is_signed = weight.type == DType::kInt8},
                            weight.shape};
    }
    const auto found = model_.other_weights.find(name);
    if (found == model_.other_weights.end() || !found->second.has_nibbles()) return std::nullopt;
    const OtherWeight& weight = found->second;
    return QuantizedArray{
        {.array = *weight.bytes, .bits = 4, .is_signed = weight.element_type == OtherWeight::kInt4},
        weight.shape,
        /*has_nibbles=*/true};
  }

  std::optional<Dequantizer> OfLinear(const OnnxNode& node) const {
    auto numbers = IntegersOf(node, {{"axis", 1}, {"block_size", 0}});
    const std::optional<QuantizedArray> scales = ArrayOf(InputOrAbsent(node, 1));
    if (!IsOneOf(node, {"DequantizeLinear", "com.microsoft.DequantizeLinear"}) ||
        node.inputs.size() > 3 || !numbers.has_value() || !scales.has_value()) {
      return std::nullopt;
    }
    Dequantizer result = {.scales = node.inputs[1],
                          .zero_points = InputOrAbsent(node, 2),
                          .block_size = numbers->at("block_size")};
    if (result.block_size == 0 && (scales->shape.empty() || scales->shape == Shape{1}))
      return result;
    const bool by_row = result.block_size == 0;
    result.granularity = by_row ? Dequantizer::Granularity::kRow : Dequantizer::Granularity::kBlock;
    if (!IsAxisOfMatrix(numbers->at("axis"), by_row ? 0 : 1)) return std::nullopt;
    return result;
  }

  std::optional<Dequantizer> AfterGather(const OnnxNode& node) const {
    const std::optional<Dequantizer> result = OfLinear(node);
    return result && result->granularity == Dequantizer::Granularity::kTable ? result
                                                                             : std::nullopt;
  }

  std::optional<Dequantizer> OfTable(const OnnxNode& node) const {
    if (node.op != kBlockGather) {
      const std::vector<OnnxNode*> next = readers_.Of(node.outputs[0]);
      const auto gathers = [](const OnnxNode* each) { return GathersRows(*each); };
      return !next.empty() && std::ranges::all_of(next, gathers) ? OfLinear(node) : std::nullopt;
    }
    auto numbers = IntegersOf(
        node, {{"bits", 4}, {"block_size", 128}, {"gather_axis", 0}, {"quantize_axis", 1}});
    if (!numbers.has_value() || node.inputs.size() > 4 ||
        !IsAxisOfMatrix(numbers->at("gather_axis"), 0) ||
        !IsAxisOfMatrix(numbers->at("quantize_axis"), 1) ||
        (numbers->at("bits") != 4 && numbers->at("bits") != 8)) {
      return std::nullopt;
    }
    return Dequantizer{.scales = InputOrAbsent(node, 2),
                       .zero_points = InputOrAbsent(node, 3),
                       .granularity = Dequantizer::Granularity::kBlock,
                       .block_size = numbers->at("block_size"),
                       .bits_in_bytes = numbers->at("bits")};
  }

  // Reads a weight of codes or zero points, and splits its bytes if each holds two.
  std::optional<QuantizedArray> IntegersIn(ValueId value, const Dequantizer& how) const {
    std::optional<QuantizedArray> array = ArrayOf(value);
    const DType type = array.has_value() ? array->part.array.type : DType::kString;
    if (type != DType::kUint8 && (type != DType::kInt8 || how.bits_in_bytes != 0))
      return std::nullopt;
    if (how.bits_in_bytes == 4 && array->part.bits == 8 && array->shape.size() == 2) {
      array->part.bits = 4;
      array->shape[1] *= 2;
    }
    return array;
  }

  // Sets where a row's `blocks` elements lie. A row of split bytes may end in a spare element.
  static bool PlaceByRow(const Dequantizer& how, int64_t rows, int64_t blocks,
                         QuantizedArray& array) {
    array.part.row_size = blocks;
    if (how.granularity == Dequantizer::Granularity::kTable)
      return array.shape.empty() || array.shape == Shape{1};
    array.part.row_stride = 1;
    if (how.granularity == Dequantizer::Granularity::kRow) return array.shape == Shape{rows};
    const bool is_split = array.part.bits == 4 && !array.has_nibbles;
    array.part.row_stride = is_split ? 2 * CeilDiv(blocks, 2) : blocks;
    return array.shape == Shape{rows, array.part.row_stride};
  }

  std::optional<Weight> TableOf(ValueId value, const Dequantizer& how) const {
    std::optional<QuantizedArray> codes = IntegersIn(value, how);
    std::optional<QuantizedArray> scales = ArrayOf(how.scales);
    if (!codes || !scales || codes->shape.size() != 2 || codes->part.array.size == 0 ||
        (how.granularity == Dequantizer::Granularity::kBlock && how.block_size <= 0)) {
      return std::nullopt;
    }
    const int64_t rows = codes->shape[0];
    const int64_t width = codes->part.row_size = codes->part.row_stride = codes->shape[1];
    // Without zero points, a signed code counts from 0, and so does an unsigned code except in the
    // bytes of GatherBlockQuantized.
    const bool is_centered =
        how.zero_points == kAbsent &&
        (codes->part.is_signed || (how.bits_in_bytes != 0 && !codes->has_nibbles));
    QuantizedRows table = {.format = {.bits = codes->part.bits,
                                      .block_size = how.block_size < width ? how.block_size : 0,
                                      .offset = is_centered ? Quantization::Offset::kCentered
                                                            : Quantization::Offset::kZeroPoint,
                                      .scale_type = scales->part.array.type}};
    if (!RowFormat(table.format).IsValid()) return std::nullopt;
    const int64_t blocks = table.format.LayoutOf(width).blocks;
    if (!PlaceByRow(how, rows, blocks, *scales)) return std::nullopt;
    table.parts = {codes->part, scales->part, {}};
    if (how.zero_points != kAbsent) {
      std::optional<QuantizedArray> zero_points = IntegersIn(how.zero_points, how);
      if (!zero_points || zero_points->part.bits != codes->part.bits ||
          zero_points->part.is_signed != codes->part.is_signed ||
          !PlaceByRow(how, rows, blocks, *zero_points)) {
        return std::nullopt;
      }
      table.parts[QuantizedRows::kZeroPoints] = zero_points->part;
    }
    const DType type = table.format.scale_type;
    return Weight{.type = type,
                  .shape = codes->shape,
                  .size = rows * width * SizeOf(type),
                  .quantized = std::make_shared<const QuantizedRows>(std::move(table))};
  }

  OnnxModel& model_;
  const Readers readers_;
  std::set<ValueId> operands_;
};

// Removes the nodes whose output Simplify has taken away.
void RemoveBypassedNodes(OnnxGraph& graph) {
  std::erase_if(graph.nodes, [](const OnnxNode& node) { return node.outputs.empty(); });
  for (OnnxNode& node : graph.nodes) {
    for (auto& [name, attribute] : node.attributes) {
      if (auto* inner = std::get_if<std::shared_ptr<OnnxGraph>>(&attribute))
        RemoveBypassedNodes(**inner);
    }
  }
}

bool CouldBeCodes(const std::string& name, const OnnxModel& model) {
  const auto found = model.weights.find(name);
  if (found == model.weights.end()) return model.other_weights.contains(name);
  return found->second.type == DType::kInt8 || found->second.type == DType::kUint8;
}

}  // namespace

void PackQuantizedTables(OnnxModel& model, const std::set<std::string>& except) {
  std::vector<ValueId> candidates;
  for (ValueId value = 0; value < std::ssize(model.names); ++value) {
    const std::string& name = model.names[value];
    if (CouldBeCodes(name, model) && !except.contains(name)) candidates.push_back(value);
  }
  if (candidates.empty()) return;
  TablePacker packer(model);
  for (const ValueId codes : candidates) packer.PackIfTable(codes);
  RemoveBypassedNodes(model.graph);
  packer.DropUnusedOperands();
}

}  // namespace larder::graph
