#include "flow/model/train/weights/selection.h"

#include <fnmatch.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace larder::train {
namespace {

// Exporters put brackets and question marks in names, so only `*` is special.
bool Matches(const std::string& pattern, const std::string& name) {
  const std::string escaped =
      absl::StrReplaceAll(pattern, {{"\\", "\\\\"}, {"[", "\\["}, {"?", "\\?"}});
  return fnmatch(escaped.c_str(), name.c_str(), 0) == 0;
}

}  // namespace

absl::StatusOr<std::set<std::string>> Select(absl::Span<const std::string> choices,
                                             std::vector<WeightReport>& weights) {
  const bool from_parameters = choices.empty() || choices.front().starts_with('-');
  std::vector<bool> chosen;
  for (const WeightReport& weight : weights) chosen.push_back(from_parameters && weight.trains());
  std::set<std::string> named;
  for (const std::string& choice : choices) {
    const bool adds = !choice.starts_with('-');
    const std::string pattern = choice.substr(adds ? 0 : 1);
    bool matched = false;
    for (size_t i = 0; i < weights.size(); ++i) {
      const bool by_name = weights[i].name == pattern;
      if (!by_name && !(Matches(pattern, weights[i].name) && (weights[i].trains() || !adds)))
        continue;
      matched = true;
      chosen[i] = adds;
      if (!adds) named.erase(weights[i].name);
      if (adds && by_name) named.insert(pattern);
    }
    if (!matched) {
      return absl::InvalidArgumentError(
          absl::StrCat("the trainable weights name '", pattern, "', which matches no parameter"));
    }
  }
  for (size_t i = 0; i < weights.size(); ++i) {
    if (chosen[i] != weights[i].trains()) weights[i].frozen_because = chosen[i] ? "" : "not chosen";
  }
  return named;
}

}  // namespace larder::train
