// Walks a JSON document and reports each value to a visitor, without building a tree. Numbers are
// reported as text, so that the visitor can convert each number once, straight to its final type.
// Both the reader of JSON files and the server use this walker, which hides simdjson from them.

#ifndef LARDER_FLOW_IO_FORMATS_JSON_JSON_WALKER_H_
#define LARDER_FLOW_IO_FORMATS_JSON_JSON_WALKER_H_

#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace larder {

// Receives the parts of a document in order. The first error that a method returns ends the walk.
class JsonVisitor {
 public:
  // kNumber includes the bare NaN, Infinity and -Infinity that Python writes. kInvalid is a token
  // that is no JSON value, which the visitor refuses in its own words.
  enum class Scalar : uint8_t { kNull, kBool, kNumber, kString, kInvalid };
  enum class Container : uint8_t { kArray, kObject };
  enum class Action : uint8_t {
    kEnter,
    kSkip,  // The contents are neither checked nor reported.
  };

  virtual ~JsonVisitor() = default;

  // `text` is a string's unescaped value, or any other scalar as it is written.
  virtual absl::Status OnScalar(Scalar kind, std::string_view text) = 0;

  // Called at an opening bracket. The walker recurses, so the visitor must bound the nesting.
  virtual absl::StatusOr<Action> OnOpen(Container kind) = 0;

  // Called with a member's unescaped key, before the member's value.
  virtual absl::Status OnKey(std::string_view key) = 0;

  // Called after every container, even a skipped one. `source` is the container's text within
  // JsonWalker::text(), and may end in white space.
  virtual absl::Status OnClose(Container kind, std::string_view source) = 0;

  // Returns the error that the walk ends with. `cause` describes the syntax error in plain words,
  // and `parser_message` is simdjson's description of it.
  virtual absl::Status OnSyntaxError(std::string_view cause, std::string_view parser_message) = 0;
};

// Keeps its buffers from one walk to the next. Every string view that a visitor receives points
// into those buffers, and is valid until the next walk. Not thread-safe.
class JsonWalker {
 public:
  // A lenient walker reads an unpaired surrogate escape as U+FFFD, and accepts a vertical tab or a
  // form feed as white space after a number, a bool or a null.
  enum class Syntax : uint8_t { kStrict, kLenient };

  static std::unique_ptr<JsonWalker> Create(Syntax syntax);
  virtual ~JsonWalker() = default;

  // `document` must be one array or one object. Every error comes from `visitor`.
  virtual absl::Status Walk(std::string_view document, JsonVisitor& visitor) = 0;

  // The walker's copy of the latest document.
  virtual std::string_view text() const = 0;
};

bool IsUtf8(std::string_view text);

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_JSON_JSON_WALKER_H_
