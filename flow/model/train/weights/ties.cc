#include "flow/model/train/weights/ties.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/model/config/stand_ins.h"

namespace larder::train {
namespace {

// The sign of zero counts, so that two weights of zeros are not taken for a pair.
absl::StatusOr<bool> IsNegation(const graph::Weight& a, const graph::Weight& b) {
  constexpr size_t kLargestBytes = 4096;
  if (a.type != DType::kFloat32 || b.type != a.type || a.size != b.size || a.size > kLargestBytes)
    return false;
  std::vector<float> ours(a.size / sizeof(float));
  std::vector<float> theirs(ours.size());
  LARDER_RETURN_IF_ERROR(a.Read(ours.data()));
  LARDER_RETURN_IF_ERROR(b.Read(theirs.data()));
  return std::ranges::equal(ours, theirs, [](float x, float y) {
    return std::bit_cast<uint32_t>(-x) == std::bit_cast<uint32_t>(y);
  });
}

absl::Status RefuseCopy(std::string_view copy, std::string_view relation, std::string_view origin) {
  return absl::InvalidArgumentError(absl::StrCat(
      "weight '", copy, "' is ", relation, " '", origin,
      "', and the two would train apart; export ",
      "without constant folding (optimize=False, or do_constant_folding=False), or name it ",
      "(--trainable=*,", copy, ")"));
}

}  // namespace

absl::Status CheckTiesHold(const SourceModel& source, const std::vector<WeightReport>& weights,
                           const std::set<std::string>& named) {
  const graph::OnnxModel& model = source.model();
  std::vector<const WeightReport*> generated;
  for (const WeightReport& weight : weights) {
    const auto stored = source.stored().find(weight.name);
    if (stored == source.stored().end() || named.contains(weight.name)) continue;
    // The TorchScript exporter gives such names to what it has computed from parameters.
    if (weight.name.starts_with("onnx::") && stored->second.provenance == Provenance::kUnknown)
      generated.push_back(&weight);
    const auto origin = std::ranges::find(weights, stored->second.folded_from, &WeightReport::name);
    if (weight.trains() && origin != weights.end() && origin->trains() && &*origin != &weight)
      return RefuseCopy(weight.name, "computed from", origin->name);
  }
  for (const WeightReport& weight : weights) {
    if (!weight.trains()) continue;
    for (const WeightReport* other : generated) {
      LARDER_ASSIGN_OR_RETURN(const bool is_negation, IsNegation(model.weights.at(weight.name),
                                                                 model.weights.at(other->name)));
      // The exporter merges a zero with its negation.
      if (is_negation || (!other->trains() && other->copy_of == weight.name))
        return RefuseCopy(other->name, "computed from", weight.name);
    }
    if (!weight.sparse || model.weights.at(weight.name).shape.size() != 2) continue;
    LARDER_ASSIGN_OR_RETURN(const std::string name, FindTransposedCopy(model, weight.name));
    const auto copy = std::ranges::find(weights, name, &WeightReport::name);
    if (copy != weights.end() && copy->trains() && !named.contains(name))
      return RefuseCopy(name, "a transposed copy of table", weight.name);
  }
  return absl::OkStatus();
}

}  // namespace larder::train
