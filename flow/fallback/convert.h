// Converts values and types between Larder's form and ONNX Runtime's.

#ifndef LARDER_FLOW_FALLBACK_CONVERT_H_
#define LARDER_FLOW_FALLBACK_CONVERT_H_

#include <memory>

#include "absl/status/statusor.h"
#include "flow/fallback/library.h"
#include "flow/fallback/session.h"
#include "flow/program/value_type.h"

namespace larder::fallback {

// Strings are copied. A numeric tensor shares its memory with the result, so `value` must outlive
// the result.
absl::StatusOr<std::shared_ptr<OrtValue>> ToOrtValue(const Library& library,
                                                     const SessionValue& value);

absl::StatusOr<SessionValue> FromOrtValue(const Library& library, std::shared_ptr<OrtValue> value);

// Unimplemented for sparse tensors and opaque types.
absl::StatusOr<ValueType> TypeOf(const Library& library, const OrtTypeInfo& info);

}  // namespace larder::fallback

#endif  // LARDER_FLOW_FALLBACK_CONVERT_H_
