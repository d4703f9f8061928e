#include "flow/model/train/weights/scoring_model.h"

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <optional>
#include <ranges>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "flow/model/train/weights/parameters.h"
#include "flow/row_form.h"

namespace larder::train {
namespace {

using Origin = ScoringModel::Origin;

absl::StatusOr<std::string> BytesAt(graph::Weight weight, size_t offset, size_t size) {
  if (weight.file == nullptr) return weight.bytes->substr(offset, size);
  std::string bytes(size, '\0');
  weight.offset += static_cast<int64_t>(offset);
  weight.size = size;
  LARDER_RETURN_IF_ERROR(weight.Read(bytes.data()));
  return bytes;
}

absl::StatusOr<bool> AreEqual(const graph::Weight& a, const graph::Weight& b) {
  // Constant folding may add and drop axes of length 1.
  const auto is_long = [](int64_t length) { return length != 1; };
  if (!std::ranges::equal(a.shape | std::views::filter(is_long),
                          b.shape | std::views::filter(is_long)))
    return false;
  // Most weights differ at once, so the pieces start small.
  size_t piece = 256;
  for (size_t at = 0; at < a.size; at += std::exchange(piece, size_t{1} << 20)) {
    piece = std::min(piece, a.size - at);
    LARDER_ASSIGN_OR_RETURN(const std::string ours, BytesAt(a, at, piece));
    LARDER_ASSIGN_OR_RETURN(const std::string theirs, BytesAt(b, at, piece));
    if (ours != theirs) return false;
  }
  return true;
}

absl::StatusOr<Tensor> TransposeOf(const graph::Weight& like, const WeightStream& stream) {
  LARDER_ASSIGN_OR_RETURN(const Tensor matrix, Tensor::Allocate(like.type, like.shape));
  char* next = static_cast<char*>(matrix.data());
  LARDER_RETURN_IF_ERROR(stream([&](std::string_view piece) {
    next = std::ranges::copy(piece, next).out;
    return absl::OkStatus();
  }));
  return MoveAxis(matrix, 1, 0);
}

absl::StatusOr<bool> AreTransposes(const graph::Weight& a, const graph::Weight& b) {
  if (a.shape.size() != 2 || b.shape != Shape{a.shape[1], a.shape[0]}) return false;
  // Transposing keeps the first element, which rules out most weights.
  LARDER_ASSIGN_OR_RETURN(const std::string first, BytesAt(a, 0, SizeOf(a.type)));
  LARDER_ASSIGN_OR_RETURN(const std::string other_first, BytesAt(b, 0, SizeOf(b.type)));
  if (first != other_first) return false;
  LARDER_ASSIGN_OR_RETURN(const Tensor turned, TransposeOf(a, StreamOf(a)));
  LARDER_ASSIGN_OR_RETURN(const std::string theirs, BytesAt(b, 0, b.size));
  return turned.bytes() == theirs;
}

absl::StatusOr<bool> IsUniform(const graph::Weight& weight) {
  const size_t size = SizeOf(weight.type);
  LARDER_ASSIGN_OR_RETURN(const std::string start,
                          BytesAt(weight, 0, std::min(weight.size, 1024 * size)));
  return start.starts_with(std::string_view(start).substr(size));
}

// A module that wraps the model, or one tower of it, changes only the start of a parameter's name.
bool IsSameAttribute(std::string_view a, std::string_view b) {
  return a.ends_with(absl::StrCat(".", b)) || b.ends_with(absl::StrCat(".", a));
}

// The weights of `model` that have the values of `wanted`.
absl::StatusOr<std::vector<Origin>> FindEqual(const graph::OnnxModel& model,
                                              const std::string& wanted_name,
                                              const graph::Weight& wanted) {
  std::vector<Origin> equal;
  for (const auto& [name, weight] : model.weights) {
    if (weight.type != wanted.type || weight.size != wanted.size || weight.size == 0) continue;
    LARDER_ASSIGN_OR_RETURN(const bool is_equal, AreEqual(weight, wanted));
    if (is_equal) equal.push_back({name});
    // A symmetric matrix is its own transpose, and only its name tells how it is meant.
    const bool is_matrix = std::ranges::count(weight.shape, 1) == 0;
    if (!is_matrix || (is_equal && (name == wanted_name || IsSameAttribute(name, wanted_name))))
      continue;
    LARDER_ASSIGN_OR_RETURN(const bool is_transposed, AreTransposes(weight, wanted));
    if (is_transposed) equal.push_back({name, true});
  }
  return equal;
}

int CountReaders(const graph::OnnxModel& model, const std::string& name) {
  int readers = 0;
  for (const graph::OnnxNode& node : model.graph.nodes)
    node.ForEachUse([&](graph::ValueId value) { readers += model.names[value] == name ? 1 : 0; });
  return readers;
}

// Finds the origin of each weight of a scoring model.
struct Matcher {
  // Returns nullopt for a weight that keeps its values.
  absl::StatusOr<std::optional<Origin>> OriginOf(const WeightReport& weight) const {
    if (std::optional<Origin> statistic = StatisticLike(weight)) return statistic;
    LARDER_ASSIGN_OR_RETURN(
        const std::vector<Origin> equal,
        FindEqual(source.model(), weight.name, scoring.model().weights.at(weight.name)));
    const auto changes = [&](const Origin& origin) { return changing.contains(origin.name); };
    // A constant of unknown provenance may have been folded from a parameter, such as a
    // temperature.
    const bool needs_origin =
        IsConstant(weight) ? scoring.stored().at(weight.name).provenance == Provenance::kUnknown
                           : weight.trains() || source.stored().contains(weight.name);
    if (equal.empty() && needs_origin) {
      return absl::InvalidArgumentError(absl::StrCat(
          "weight '", weight.name, "' has values that no weight of the training model has; export ",
          "both from the same weights, without constant folding or other optimisation"));
    }
    if (std::ranges::none_of(equal, changes)) return std::nullopt;
    // Weights that hold one number throughout are equal by chance.
    LARDER_ASSIGN_OR_RETURN(const bool is_uniform,
                            IsUniform(scoring.model().weights.at(weight.name)));
    if (equal.size() == 1 && !is_uniform && !IsConstant(weight)) return equal[0];

    std::vector<Origin> named = equal;
    std::erase_if(named, [&](const Origin& each) { return each.name != weight.name; });
    if (named.empty()) {
      named = equal;
      std::erase_if(named,
                    [&](const auto& each) { return !IsSameAttribute(each.name, weight.name); });
    }
    if (named.empty() && IsConstant(weight)) return std::nullopt;
    if (named.size() == 1 && IsOneWeight(weight.name, named[0].name)) return named[0];
    const auto quote = [](std::string* text, const Origin& each) {
      absl::StrAppend(text, "'", each.name, each.is_transposed ? "' transposed" : "'");
    };
    return absl::InvalidArgumentError(absl::StrCat(
        "weight '", weight.name, "' may or may not be the training model's equal ",
        absl::StrJoin(equal, " or ", quote),
        "; export both with optimize=False, or add a little noise to the weights first"));
  }

  // Exporting in training mode runs the model, which moves its running statistics, so two exports
  // may disagree about their values.
  std::optional<Origin> StatisticLike(const WeightReport& weight) const {
    const auto is_buffer = [](const SourceModel& model, const std::string& name) {
      return model.stored().at(name).provenance == Provenance::kBuffer;
    };
    std::vector<Origin> found;
    for (const std::string& name : changing) {
      if ((name == weight.name || IsSameAttribute(name, weight.name)) && is_buffer(source, name) &&
          is_buffer(scoring, weight.name) &&
          source.model().weights.at(name).shape == weight.shape &&
          source.model().weights.at(name).type == weight.type && IsOneWeight(weight.name, name)) {
        found.push_back({name});
      }
    }
    return found.size() == 1 ? std::optional(found[0]) : std::nullopt;
  }

  // A weight with more readers than its namesake stands for several that the exporter merged.
  bool IsOneWeight(const std::string& name, const std::string& namesake) const {
    return CountReaders(scoring.model(), name) <= CountReaders(source.model(), namesake);
  }

  static bool IsConstant(const WeightReport& weight) {
    return weight.frozen_because.starts_with("a constant");
  }

  const SourceModel& scoring;
  const SourceModel& source;
  const std::set<std::string>& changing;
};

}  // namespace

absl::StatusOr<ScoringModel> ScoringModel::Match(const std::string& path, const SourceModel& source,
                                                 const std::set<std::string>& changing,
                                                 const std::set<std::string>& fixed,
                                                 const ModelConfig& config) {
  ScoringModel model;
  LARDER_ASSIGN_OR_RETURN(model.file_, SourceModel::Read(path));
  LARDER_ASSIGN_OR_RETURN(const std::vector<WeightReport> weights,
                          FindParameters(*model.file_, config, {}));
  const auto refuse = [&](const std::string& cause) {
    return Annotate(absl::InvalidArgumentError(cause), path);
  };
  const Matcher matcher = {*model.file_, source, changing};
  for (const WeightReport& weight : weights) {
    if (!model.file_->stored().contains(weight.name)) continue;
    if (config.Find(weight.name) != nullptr && config.Find(weight.name)->IsPlaceholder()) {
      model.origins_[weight.name] = {weight.name};
      continue;
    }
    const absl::StatusOr<std::optional<Origin>> origin = matcher.OriginOf(weight);
    LARDER_RETURN_IF_ERROR(Annotate(origin.status(), path));
    if (origin->has_value()) model.origins_[weight.name] = **origin;
  }
  for (const std::string& name : fixed) {
    const auto found = model.origins_.find(name);
    const bool is_same = found == model.origins_.end()
                             ? model.file_->stored().contains(name) && !changing.contains(name)
                             : found->second.name == name && !found->second.is_transposed;
    if (is_same) continue;
    return refuse(absl::StrCat("must have table '", name, "' under that name, since the config or ",
                               "the store refers to it"));
  }
  if (model.origins_.empty()) return refuse("has none of the weights that train");
  return model;
}

absl::Status ScoringModel::Write(const std::string& path,
                                 const std::map<std::string, WeightStream>& streams,
                                 ThreadPool* pool) {
  std::map<std::string, WeightStream> renamed;
  std::mutex one_at_a_time;  // Each transpose holds a whole weight twice.
  for (const auto& [name, origin] : origins_) {
    const auto found = streams.find(origin.name);
    if (found == streams.end()) continue;
    renamed[name] = found->second;
    if (!origin.is_transposed) continue;
    graph::Weight before = file_->model().weights.at(name);
    std::ranges::reverse(before.shape);
    renamed[name] = [before, &one_at_a_time,
                     &stream = found->second](ByteSink sink) -> absl::Status {
      const std::scoped_lock lock(one_at_a_time);
      LARDER_ASSIGN_OR_RETURN(const Tensor turned, TransposeOf(before, stream));
      return sink(turned.bytes());
    };
  }
  return file_->Write(path, renamed, pool);
}

}  // namespace larder::train
