#include "flow/serve/protocol/json.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/formats/json_record.h"
#include "flow/io/formats/text.h"
#include "simdjson.h"

namespace larder::serve {
namespace {

using Kind = Json::Kind;
using Value = simdjson::ondemand::value;

absl::Status Malformed(std::string_view cause) {
  return absl::InvalidArgumentError(absl::StrCat("malformed JSON: ", cause));
}

struct Token {
  Kind kind;
  std::string_view text;
};

// Consumes `value` only if it is a string.
absl::StatusOr<Token> ReadToken(Value& value) {
  std::string_view text = value.raw_json_token();
  if (text.starts_with('[')) return Token{Kind::kArray};
  if (text.starts_with('{')) return Token{Kind::kObject};
  if (text.starts_with('"')) return Token{Kind::kString, value.get_string().value()};
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  if (IsJsonNumber(text)) return Token{Kind::kNumber, text};
  if (text == "true" || text == "false") return Token{Kind::kBool, text};
  if (text == "null") return Token{Kind::kNull, text};
  return Malformed(absl::StrCat(Quoted(text), " is not a value"));
}

// Gives `read` the outermost array or object, and the start of the copy of `text` that it lies in.
absl::Status ReadDocument(std::string_view text,
                          absl::FunctionRef<absl::Status(Value, const char*)> read) {
  try {
    const simdjson::padded_string padded(text);
    simdjson::ondemand::parser parser;
    simdjson::ondemand::document document = parser.iterate(padded);
    LARDER_RETURN_IF_ERROR(read(document.get_value().value(), padded.data()));
    return document.at_end() ? absl::OkStatus() : Malformed("more follows its end");
  } catch (const simdjson::simdjson_error& error) {
    return Malformed(error.what());
  }
}

struct TreeReader {
  absl::Status Read(Value value, int depth, Json& json) {
    if (++values > kMaxJsonValues) {
      return absl::InvalidArgumentError(
          absl::StrCat("the JSON has over ", kMaxJsonValues, " values besides tensor data"));
    }
    LARDER_ASSIGN_OR_RETURN(const Token token, ReadToken(value));
    json.kind = token.kind;
    json.text = token.text;
    if (json.kind != Kind::kArray && json.kind != Kind::kObject) return absl::OkStatus();
    if (depth > kMaxJsonDepth) {
      return absl::InvalidArgumentError(
          absl::StrCat("the JSON is nested over ", kMaxJsonDepth, " deep"));
    }
    if (json.kind == Kind::kObject) {
      for (simdjson::ondemand::field field : value.get_object()) {
        Json& member = json.children.emplace_back();
        member.key = field.unescaped_key().value();
        LARDER_RETURN_IF_ERROR(Read(field.value(), depth + 1, member));
      }
    } else if (!deferred_key.empty() && json.key == deferred_key) {
      const std::string_view raw = value.raw_json();
      json.kind = Kind::kDeferredArray;
      json.source = original.substr(raw.data() - copy, raw.size());
    } else {
      for (Value element : value.get_array()) {
        LARDER_RETURN_IF_ERROR(Read(element, depth + 1, json.children.emplace_back()));
      }
    }
    return absl::OkStatus();
  }

  std::string_view original;
  const char* copy;
  std::string_view deferred_key;
  int values = 0;
};

struct ArrayReader {
  absl::Status Read(Value array, size_t axis) {
    int64_t length = 0;
    for (Value element : array.get_array()) {
      LARDER_ASSIGN_OR_RETURN(const Token token, ReadToken(element));
      const bool is_array = token.kind == Kind::kArray;
      if (axis == 0 && length == 0) nested = is_array;
      ++length;
      if (token.kind == Kind::kObject || is_array != (nested && axis + 1 < shape.size())) {
        return Misshapen();
      }
      LARDER_RETURN_IF_ERROR(is_array ? Read(element, axis + 1) : visit(token.kind, token.text));
    }
    return nested && length != shape[axis] ? Misshapen() : absl::OkStatus();
  }

  static absl::Status Misshapen() {
    return absl::InvalidArgumentError("the data is neither flat nor nested as the shape says");
  }

  absl::Span<const int64_t> shape;
  absl::FunctionRef<absl::Status(Kind, std::string_view)> visit;
  bool nested = false;
};

}  // namespace

const Json* Json::Find(std::string_view member) const {
  const auto found = std::ranges::find(children, member, &Json::key);
  return found == children.end() || found->kind == Kind::kNull ? nullptr : &*found;
}

absl::StatusOr<Json> ParseJson(std::string_view text, std::string_view deferred_key) {
  Json root;
  LARDER_RETURN_IF_ERROR(ReadDocument(text, [&](Value value, const char* copy) {
    return TreeReader{text, copy, deferred_key}.Read(value, 1, root);
  }));
  return root;
}

absl::Status ReadJsonArray(std::string_view text, absl::Span<const int64_t> shape,
                           absl::FunctionRef<absl::Status(Json::Kind, std::string_view)> visit) {
  return ReadDocument(
      text, [&](Value value, const char*) { return ArrayReader{shape, visit}.Read(value, 0); });
}

}  // namespace larder::serve
