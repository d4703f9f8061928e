// Parses the JSON of requests into a small tree. Numbers stay text, so that each is converted once,
// straight to its final type. Large arrays of tensor data can be *deferred*: left out of the tree,
// and read later without a node for each element.
//
// Besides standard JSON, the parser accepts the bare NaN, Infinity and -Infinity that Python
// writes. Every parse error is InvalidArgument.

#ifndef LARDER_FLOW_SERVE_PROTOCOL_JSON_H_
#define LARDER_FLOW_SERVE_PROTOCOL_JSON_H_

#include <cstdint>
#include <memory>
#include <memory_resource>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace larder::serve {

inline constexpr int kMaxJsonDepth = 16;
// The most values in a document, not counting the contents of deferred arrays.
inline constexpr int kMaxJsonValues = 1 << 16;

// A value in a JsonDocument, which owns all that the value refers to.
struct Json {
  enum class Kind : uint8_t { kNull, kBool, kNumber, kString, kArray, kObject, kDeferredArray };

  // Returns the first member with that name. Returns null if there is none, or if its value is
  // `null`.
  const Json* Find(std::string_view member) const;

  Kind kind = Kind::kNull;
  // The value's name, if the value is a member of an object.
  std::string_view key;
  // A string's unescaped value, or a bool or a number as it is written.
  std::string_view text;
  absl::Span<const Json> children;
  // The unchecked text of a deferred array. It points into the text that was given to ParseJson.
  std::string_view source;
};

// Its values lie in one arena, since a request has hundreds and allocating each would cost more
// than running a small batch.
struct JsonDocument {
  Json root;
  std::unique_ptr<std::pmr::monotonic_buffer_resource> arena;
};

// An array that is the value of a member named `deferred_key` is deferred, to be read by
// ReadJsonArray.
absl::StatusOr<JsonDocument> ParseJson(std::string_view text, std::string_view deferred_key = "");

// Calls `visit` with the kind and the text (as in Json::text) of each scalar in order, and stops at
// the first error from `visit`. The array must be either flat, with any length, or nested exactly
// as `shape` says.
absl::Status ReadJsonArray(std::string_view text, absl::Span<const int64_t> shape,
                           absl::FunctionRef<absl::Status(Json::Kind, std::string_view)> visit);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_PROTOCOL_JSON_H_
