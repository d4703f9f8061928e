#include "flow/model/train/weights/parameters.h"

#include <algorithm>
#include <cstring>
#include <ranges>
#include <set>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/status.h"
#include "flow/graph/onnx/is_one_of.h"
#include "flow/model/train/weights/normalizers.h"

namespace larder::train {
namespace {

using graph::IsOneOf;
using graph::OnnxGraph;
using graph::OnnxNode;
using graph::ValueId;

// A bit set of the ways in which a value is used.
using Uses = unsigned;
constexpr Uses kLayerWeight = 1;
constexpr Uses kOperand = 2;
constexpr Uses kBound = 4;  // Also a fill value or an exponent.
constexpr Uses kThreshold = 8;
constexpr Uses kStatistic = 16;

// Whether a bias may follow the node.
bool IsProduct(const OnnxNode& node) {
  return IsOneOf(node, {"MatMul", "Einsum", "com.microsoft.FusedMatMul"});
}

// Whether a weight that the node reads is a layer's. That holds for every one of ONNX Runtime's
// fused operators.
bool IsLayer(const OnnxNode& node) {
  return IsProduct(node) || node.op.starts_with("com.microsoft.") ||
         IsOneOf(node, {"Gemm", "Conv", "Gather", "PRelu", "BatchNormalization",
                        "LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization"});
}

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
        if (output != graph::kAbsent) is_product_[output] = IsProduct(node);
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
    return is_bias || IsLayer(node) ? kLayerWeight : kOperand;
  }

  std::vector<Uses> uses_;
  std::vector<bool> is_product_;
};

struct WeightContents {
  bool uniform = true;
  // Whether the weight has only zeros, ones and large negative numbers that stand for minus
  // infinity.
  bool mask = true;
  // Whether the weight is uniform in the way that a newly initialised parameter is, so that the
  // exporter may have merged several. A single number is always uniform, and if it is read twice it
  // is far more likely shared than merged. It therefore counts only if it is a usual initial value.
  bool fresh = false;
};

// Stops reading once the weight is neither uniform nor a mask, which for most weights is at the
// second element.
absl::StatusOr<WeightContents> Inspect(const graph::Weight& weight) {
  constexpr float kMaskedOut = -1e4F;
  WeightContents contents{.mask = weight.type == DType::kFloat32};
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

// Whether a uniform weight is a parameter. Its value gives no hint, so its provenance and its uses
// decide.
bool IsFreshParameter(Provenance provenance, Uses uses, const graph::Weight& weight) {
  if ((uses & (kLayerWeight | kOperand)) == 0 || provenance == Provenance::kGenerated) return false;
  if (provenance != Provenance::kUnknown) return true;
  return weight.size > SizeOf(weight.type) || (!weight.shape.empty() && (uses & kLayerWeight) != 0);
}

// Returns why the weight is not a parameter, or "" if it is one.
std::string_view WhyNoParameter(Provenance provenance, Uses uses, const graph::Weight& weight,
                                const WeightContents& contents) {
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

// ONNX Runtime's optimiser drops the exporter's metadata, but keeps names such as "cross.offset".
Provenance RefineByName(Provenance provenance, std::string_view name, const graph::Weight& weight) {
  const bool is_attribute = absl::StrContains(name, '.') && !absl::ascii_isdigit(name.back()) &&
                            name.find_first_of("/:") == std::string_view::npos;
  return provenance == Provenance::kUnknown && is_attribute && !weight.shape.empty()
             ? Provenance::kParameterOrBuffer
             : provenance;
}

// For a fixed batch size, an exporter may look up position embeddings itself, and store the result
// once for each row of the batch. Those copies would train apart, and a row's score would then
// depend on its place in the batch.
absl::StatusOr<bool> IsRepeatedForEachRow(const graph::OnnxModel& model,
                                          const graph::Weight& weight) {
  const auto has_as_many_rows = [&](const TensorSpec& input) {
    return !input.axes.empty() && input.axes[0].size == weight.shape[0];
  };
  if (weight.shape.size() < 2 || weight.shape[0] < 2 ||
      std::ranges::none_of(model.inputs, has_as_many_rows)) {
    return false;
  }
  std::string bytes(weight.size, '\0');
  LARDER_RETURN_IF_ERROR(weight.Read(bytes.data()));
  return bytes.starts_with(std::string_view(bytes).substr(weight.size / weight.shape[0]));
}

struct Classification {
  std::vector<WeightReport> weights;
  std::set<std::string> uniform_parameters;
};

absl::StatusOr<Classification> Classify(const SourceModel& source, const ModelConfig& config,
                                        absl::Span<const WeightReport> resumed) {
  const graph::OnnxModel& model = source.model();
  const UseFinder uses(model);
  Classification classified;
  for (ValueId value = 0; value < std::ssize(model.names); ++value) {
    const auto found = model.weights.find(model.names[value]);
    if (found == model.weights.end() || !IsFloatingPoint(found->second.type)) continue;
    const auto& [name, weight] = *found;
    WeightReport& report = classified.weights.emplace_back(name, weight.type, weight.shape);
    const auto stored = source.stored().find(name);
    if (stored == source.stored().end()) {
      report.frozen_because = "a constant inside a node";
      continue;
    }
    report.copy_of = stored->second.copy_of;
    const TableConfig* const table = config.Find(name);
    if (table != nullptr && table->IsPlaceholder()) continue;
    LARDER_ASSIGN_OR_RETURN(const WeightContents contents, Inspect(weight));
    const Provenance provenance = RefineByName(stored->second.provenance, name, weight);
    report.frozen_because = WhyNoParameter(provenance, uses.Of(value), weight, contents);
    const auto earlier = std::ranges::find(resumed, name, &WeightReport::name);
    // The TorchScript exporter names a transposed Linear so, which may start as the identity.
    if (report.frozen_because == "a mask" && name.starts_with("onnx::MatMul_") &&
        (earlier == resumed.end() || earlier->trains())) {
      report.frozen_because.clear();
    }
    if (earlier != resumed.end()) {
      // A resumed run keeps the first run's verdict wherever the weight's uses decide.
      const bool is_in_doubt =
          provenance == Provenance::kGenerated ||
          (contents.uniform && stored->second.provenance == Provenance::kUnknown);
      if (is_in_doubt && report.trains() && !earlier->trains())
        report.frozen_because = "a constant";
    }
    if (report.trains() && !contents.uniform && (uses.Of(value) & kLayerWeight) == 0 &&
        (earlier == resumed.end() || !earlier->trains())) {
      LARDER_ASSIGN_OR_RETURN(const bool is_repeated, IsRepeatedForEachRow(model, weight));
      if (is_repeated) report.frozen_because = "the exporter repeated it for each row of a batch";
    }
    // The exporter may have merged a batch norm's statistic with a newly initialised parameter, and
    // kept the statistic's name.
    const bool hides_parameter = (uses.Of(value) & kStatistic) != 0 && uses.Of(value) != kStatistic;
    if (contents.fresh && table == nullptr && (report.trains() || hides_parameter))
      classified.uniform_parameters.insert(name);
  }
  std::ranges::sort(classified.weights, {}, &WeightReport::name);
  return classified;
}

// Freezes the weights that normalise an input, except any that the exporter's metadata or the
// weight's name marks as a parameter.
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
  LARDER_ASSIGN_OR_RETURN(Classification classified, Classify(source, config, resumed));
  const size_t count = source.stored().size();
  const bool separates_uses = !source.NamesEveryParameter() ||
                              std::ranges::any_of(resumed, [&](const WeightReport& weight) {
                                return absl::StrContains(weight.name, ".use") &&
                                       !source.stored().contains(weight.name) &&
                                       absl::ascii_isdigit(weight.name.back());
                              });
  LARDER_RETURN_IF_ERROR(source.Unmerge(classified.uniform_parameters, separates_uses));
  LARDER_RETURN_IF_ERROR(source.RestoreAliases([&](const auto& merged, const auto& alias) {
    return config.Find(merged) == nullptr &&
           (resumed.empty() || std::ranges::count(resumed, alias, &WeightReport::name) > 0);
  }));
  if (source.stored().size() != count) {
    LARDER_ASSIGN_OR_RETURN(classified, Classify(source, config, resumed));
  }
  FreezeNormalizers(source, resumed, classified.weights);
  return std::move(classified.weights);
}

}  // namespace larder::train
