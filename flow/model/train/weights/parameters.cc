#include "flow/model/train/weights/parameters.h"

#include <algorithm>
#include <cstring>
#include <ranges>
#include <set>
#include <string>
#include <string_view>

#include "base/status.h"
#include "flow/graph/onnx/is_one_of.h"
#include "flow/model/train/weights/normalizers.h"

namespace larder::train {
namespace {

using graph::IsOneOf;
using graph::OnnxGraph;
using graph::OnnxNode;
using graph::ValueId;

// What a value is used as. A set of these bits.
using Uses = unsigned;
constexpr Uses kLayerWeight = 1;
constexpr Uses kOperand = 2;
constexpr Uses kBound = 4;  // Or a filler, or an exponent.
constexpr Uses kThreshold = 8;
constexpr Uses kStatistic = 16;

class UseFinder {
 public:
  explicit UseFinder(const graph::OnnxModel& model)
      : uses_(model.names.size()), is_product_(model.names.size()) {
    Visit(model.graph);
  }

  Uses Of(ValueId value) const { return value == graph::kAbsent ? 0 : uses_[value]; }

 private:
  void Visit(const OnnxGraph& graph) {
    for (const ValueId output : graph.outputs) Note(output, kOperand);
    for (const OnnxNode& node : graph.nodes) {
      for (const ValueId output : node.outputs) {
        if (output != graph::kAbsent) is_product_[output] = node.op == "MatMul";
      }
    }
    for (const OnnxNode& node : std::views::reverse(graph.nodes)) {
      for (const auto& [name, attribute] : node.attributes) {
        if (const auto* inner = std::get_if<std::shared_ptr<OnnxGraph>>(&attribute)) Visit(**inner);
      }
      for (size_t i = 0; i < node.inputs.size(); ++i) Note(node.inputs[i], UseBy(node, i));
    }
  }

  void Note(ValueId value, Uses uses) {
    if (value != graph::kAbsent) uses_[value] |= uses;
  }

  Uses UseBy(const OnnxNode& node, size_t input) const {
    if (IsOneOf(node, {"Identity", "Cast", "CastLike", "Transpose", "Reshape", "Flatten", "Squeeze",
                       "Unsqueeze", "Expand", "Tile", "Slice", "Split"})) {
      Uses uses = 0;
      for (const ValueId output : node.outputs) uses |= input == 0 ? Of(output) : 0;
      return uses;
    }
    if (IsOneOf(node, {"Shape", "Size"})) return 0;
    if (node.op == "BatchNormalization" && input >= 3) return kStatistic;
    if (IsOneOf(node, {"Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal"}))
      return kThreshold;
    if (IsOneOf(node, {"Clip", "Max", "Min", "Where", "Pow", "Pad", "Range"})) return kBound;
    const bool is_bias = node.op == "Add" && std::ranges::any_of(node.inputs, [&](ValueId other) {
                           return other != graph::kAbsent && is_product_[other];
                         });
    const bool is_layer =
        IsOneOf(node, {"Gemm", "MatMul", "Einsum", "Gather", "PRelu", "BatchNormalization",
                       "LayerNormalization", "RMSNormalization"});
    return is_bias || is_layer ? kLayerWeight : kOperand;
  }

  std::vector<Uses> uses_;
  std::vector<bool> is_product_;
};

struct Contents {
  bool uniform = true;
  // Only zeros, ones and what stands for minus infinity.
  bool mask = true;
  // Whether it is uniform as a fresh layer's weight is. Any lone number is uniform, and one that is
  // read twice is far more likely shared than merged.
  bool fresh = false;
};

// Stops at the first element that is neither, which for most weights is the second.
absl::StatusOr<Contents> Inspect(const graph::Weight& weight) {
  constexpr float kMaskedOut = -1e4F;
  Contents contents{.mask = weight.type == DType::kFloat32};
  const size_t size = SizeOf(weight.type);
  std::string first;
  const absl::Status status = StreamOf(weight)([&](std::string_view piece) {
    if (first.empty()) first = piece.substr(0, size);
    for (; !piece.empty(); piece.remove_prefix(size)) {
      contents.uniform &= piece.starts_with(first);
      float number = 0;
      if (contents.mask) std::memcpy(&number, piece.data(), sizeof(number));
      contents.mask &= number == 0 || number == 1 || number <= kMaskedOut;
      if (!contents.uniform && !contents.mask) return absl::CancelledError();
    }
    return absl::OkStatus();
  });
  if (!status.ok() && !absl::IsCancelled(status)) return status;
  constexpr float kFirstPReluSlope = 0.25F;
  float lone = 0;
  if (weight.type == DType::kFloat32 && weight.size == size) std::memcpy(&lone, first.data(), size);
  contents.fresh = contents.uniform && (lone == 0 || lone == 1 || lone == kFirstPReluSlope);
  return contents;
}

// One number says nothing for itself, so its origin and its use decide.
bool IsFreshParameter(Provenance provenance, Uses uses, const graph::Weight& weight) {
  if ((uses & (kLayerWeight | kOperand)) == 0 || provenance == Provenance::kGenerated) return false;
  if (provenance != Provenance::kUnknown) return true;
  return weight.size > SizeOf(weight.type) || (!weight.shape.empty() && (uses & kLayerWeight) != 0);
}

// Empty for a parameter.
std::string_view WhyNoParameter(Provenance provenance, Uses uses, const graph::Weight& weight,
                                const Contents& contents) {
  constexpr std::string_view kConstant = "a constant";
  if (uses == kStatistic) return "a batch norm's statistic";
  if (provenance == Provenance::kBuffer) return "a buffer";
  if (provenance == Provenance::kConstantNode || uses == kThreshold || weight.size == 0)
    return kConstant;
  if (contents.uniform) return IsFreshParameter(provenance, uses, weight) ? "" : kConstant;
  if (provenance == Provenance::kParameter) return "";
  if (contents.mask) return "a mask";
  return provenance == Provenance::kGenerated && (uses & kLayerWeight) == 0 ? kConstant : "";
}

struct Findings {
  std::vector<WeightReport> weights;
  std::set<std::string> uniform_parameters;
};

absl::StatusOr<Findings> Classify(const SourceModel& source, const ModelConfig& config) {
  const graph::OnnxModel& model = source.model();
  const UseFinder uses(model);
  Findings findings;
  for (ValueId value = 0; value < std::ssize(model.names); ++value) {
    const auto found = model.weights.find(model.names[value]);
    if (found == model.weights.end() || !IsFloatingPoint(found->second.type)) continue;
    const auto& [name, weight] = *found;
    WeightReport& report = findings.weights.emplace_back(name, weight.type, weight.shape);
    const auto stored = source.stored().find(name);
    if (stored == source.stored().end()) {
      report.frozen_because = "a constant inside a node";
      continue;
    }
    report.copy_of = stored->second.copy_of;
    const TableConfig* const table = config.Find(name);
    if (table != nullptr && table->IsPlaceholder()) continue;
    LARDER_ASSIGN_OR_RETURN(const Contents contents, Inspect(weight));
    report.frozen_because =
        WhyNoParameter(stored->second.provenance, uses.Of(value), weight, contents);
    // A statistic's name may have survived its merger with a layer's fresh weight.
    const bool hides_parameter = (uses.Of(value) & kStatistic) != 0 && uses.Of(value) != kStatistic;
    if (contents.fresh && table == nullptr && (report.trains() || hides_parameter))
      findings.uniform_parameters.insert(name);
  }
  std::ranges::sort(findings.weights, {}, &WeightReport::name);
  return findings;
}

// What the exporter or its name calls a parameter is one, wherever it stands.
void FreezeNormalizers(const SourceModel& source, absl::Span<const WeightReport> resumed,
                       std::vector<WeightReport>& weights) {
  std::set<std::string> parameters;
  for (const WeightReport& weight : weights) {
    if (weight.trains()) parameters.insert(weight.name);
  }
  std::set<std::string> normalizers = FindNormalizers(source.model(), parameters);
  for (const WeightReport& weight : resumed) {
    if (weight.trains()) normalizers.erase(weight.name);
  }
  for (WeightReport& weight : weights) {
    if (normalizers.contains(weight.name) &&
        source.stored().at(weight.name).provenance != Provenance::kParameter) {
      weight.frozen_because = "it normalises an input";
    }
  }
}

}  // namespace

absl::StatusOr<std::vector<WeightReport>> FindParameters(SourceModel& source,
                                                         const ModelConfig& config,
                                                         absl::Span<const WeightReport> resumed) {
  LARDER_ASSIGN_OR_RETURN(Findings findings, Classify(source, config));
  const size_t count = source.stored().size();
  LARDER_RETURN_IF_ERROR(source.Unmerge(findings.uniform_parameters));
  LARDER_RETURN_IF_ERROR(source.RestoreAliases([&](const auto& merged, const auto& alias) {
    return config.Find(merged) == nullptr &&
           (resumed.empty() || std::ranges::count(resumed, alias, &WeightReport::name) > 0);
  }));
  if (source.stored().size() != count) {
    LARDER_ASSIGN_OR_RETURN(findings, Classify(source, config));
  }
  FreezeNormalizers(source, resumed, findings.weights);
  return std::move(findings.weights);
}

}  // namespace larder::train
