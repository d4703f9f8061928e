#include "flow/model/score/tensor_matcher.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "flow/io/formats/text.h"

namespace larder {

absl::StatusOr<size_t> TensorMatcher::Take(std::string_view name) {
  // Callers mostly keep to the model's order.
  if (next_ >= specs_.size() || specs_[next_].name != name)
    next_ = std::ranges::find(specs_, name, &TensorSpec::name) - specs_.begin();
  if (next_ == specs_.size())
    return absl::InvalidArgumentError(absl::StrCat("the model has no ", role_, " ", Quoted(name)));
  if (is_taken_[next_])
    return absl::InvalidArgumentError(absl::StrCat(role_, " ", Quoted(name), " appears twice"));
  is_taken_[next_] = true;
  return next_++;
}

absl::Status TensorMatcher::CheckComplete() const {
  const auto absent = std::find(is_taken_.begin(), is_taken_.end(), false);
  if (absent == is_taken_.end()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(role_, " ", Quoted(specs_[absent - is_taken_.begin()].name), " is missing"));
}

}  // namespace larder
