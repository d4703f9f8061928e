// JSON whose numbers stay text, so that each is converted once, straight to its type. Besides
// standard JSON it reads the bare NaN, Infinity and -Infinity that Python writes. Every error is
// InvalidArgument.

#ifndef LARDER_FLOW_SERVE_PROTOCOL_JSON_H_
#define LARDER_FLOW_SERVE_PROTOCOL_JSON_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace larder::serve {

inline constexpr int kMaxJsonDepth = 16;
// Not counting what lies in deferred arrays.
inline constexpr int kMaxJsonValues = 1 << 16;

struct Json {
  enum class Kind : uint8_t { kNull, kBool, kNumber, kString, kArray, kObject, kDeferredArray };

  // The first member of that name. Null if there is none, or if its value is `null`.
  const Json* Find(std::string_view member) const;

  Kind kind = Kind::kNull;
  // Its name, if it is a member of an object.
  std::string key;
  // A string's value, or how a bool or number is written.
  std::string text;
  std::vector<Json> children;
  // A deferred array, unchecked, within the text that was parsed.
  std::string_view source;
};

// Arrays that are members named `deferred_key` are left for ReadJsonArray.
absl::StatusOr<Json> ParseJson(std::string_view text, std::string_view deferred_key = "");

// Visits the scalars in order, with what would be their Json::text, until `visit` fails. The array
// is either flat, of any length, or nested exactly as `shape` says.
absl::Status ReadJsonArray(std::string_view text, absl::Span<const int64_t> shape,
                           absl::FunctionRef<absl::Status(Json::Kind, std::string_view)> visit);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_PROTOCOL_JSON_H_
