// Reads parts of weights, for the searches that look for copies of a table among them. Thread-safe.

#ifndef LARDER_FLOW_MODEL_CONFIG_WEIGHT_ELEMENTS_H_
#define LARDER_FLOW_MODEL_CONFIG_WEIGHT_ELEMENTS_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/status.h"
#include "flow/graph/onnx/weight.h"

namespace larder {

// `count` elements from the `first`, as bytes. Fails as File::ReadAt does.
inline absl::StatusOr<std::string> ReadElements(const graph::Weight& weight, int64_t first,
                                                int64_t count) {
  const auto size = static_cast<int64_t>(SizeOf(weight.type));
  if (weight.file == nullptr) return weight.bytes->substr(first * size, count * size);
  std::string bytes(count * size, '\0');
  LARDER_RETURN_IF_ERROR(
      weight.file->ReadAt(weight.offset + first * size, bytes.size(), bytes.data()));
  return bytes;
}

// Whether the elements are not all the same. Weights that repeat one number may be equal by chance,
// so they are no evidence of a copy.
inline bool Varies(std::string_view elements, DType type) {
  return !elements.starts_with(elements.substr(SizeOf(type)));
}

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_CONFIG_WEIGHT_ELEMENTS_H_
