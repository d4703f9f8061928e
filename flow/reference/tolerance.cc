#include "flow/reference/tolerance.h"

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "flow/io/formats/number.h"

namespace larder {
namespace {

bool Agree(Number actual, Number expected, DType type) {
  if (actual == expected || (std::isnan(actual) && std::isnan(expected))) return true;
  return IsFloatingPoint(type) && std::isfinite(expected) &&
         std::abs(actual - expected) <= 1e-5 + 1e-4 * std::abs(expected);
}

absl::Status CheckOne(const Tensor& actual, const Tensor& expected) {
  const DType type = expected.type();
  if (actual.type() != type || actual.shape() != expected.shape() || type == DType::kString) {
    return absl::InternalError(absl::StrCat("cannot compare ", NameOf(actual.type()),
                                            ShapeToString(actual.shape()), " with ", NameOf(type),
                                            ShapeToString(expected.shape())));
  }
  const auto element = [type](const Tensor& tensor, int64_t i) {
    return LoadNumber(type, static_cast<const std::byte*>(tensor.data()) + i * SizeOf(type));
  };
  for (int64_t i = 0, count = expected.element_count(); i < count; ++i) {
    if (Agree(element(actual, i), element(expected, i), type)) continue;
    return absl::InternalError(absl::StrFormat("element %d is %.9g, not %.9g", i,
                                               element(actual, i), element(expected, i)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckWithinTolerance(absl::Span<const Tensor> actual,
                                  absl::Span<const Tensor> expected) {
  if (actual.size() != expected.size()) {
    return absl::InternalError(absl::StrCat(actual.size(), " outputs, not ", expected.size()));
  }
  for (size_t i = 0; i < actual.size(); ++i) {
    LARDER_RETURN_IF_ERROR(Annotate(CheckOne(actual[i], expected[i]), absl::StrCat("output ", i)));
  }
  return absl::OkStatus();
}

}  // namespace larder
