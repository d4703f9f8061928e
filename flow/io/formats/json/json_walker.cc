#include "flow/io/formats/json/json_walker.h"

#include <algorithm>
#include <cstddef>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "simdjson.h"

namespace larder {
namespace {

bool TakeDigits(std::string_view& text) {
  const size_t count = std::ranges::find_if_not(text, absl::ascii_isdigit) - text.begin();
  text.remove_prefix(count);
  return count > 0;
}

bool IsJsonNumber(std::string_view text) {
  if (text == "NaN") return true;
  absl::ConsumePrefix(&text, "-");
  if (!absl::ConsumePrefix(&text, "0") && !TakeDigits(text)) return text == "Infinity";
  if (absl::ConsumePrefix(&text, ".") && !TakeDigits(text)) return false;
  if (absl::ConsumePrefix(&text, "e") || absl::ConsumePrefix(&text, "E")) {
    if (!absl::ConsumePrefix(&text, "-")) absl::ConsumePrefix(&text, "+");
    if (!TakeDigits(text)) return false;
  }
  return text.empty();
}

JsonVisitor::Scalar KindOfUnquoted(std::string_view token) {
  using enum JsonVisitor::Scalar;
  if (IsJsonNumber(token)) return kNumber;
  if (token == "true" || token == "false") return kBool;
  return token == "null" ? kNull : kInvalid;
}

std::string_view CauseOf(simdjson::error_code error) {
  if (error == simdjson::UTF8_ERROR) return "the text is not UTF-8; save the file as UTF-8";
  if (error == simdjson::UNESCAPED_CHARS) return "a string holds a tab or a control character";
  if (error == simdjson::STRING_ERROR) return "a string holds a bad escape";
  return "a comma, colon, bracket or double quote is missing or out of place";
}

class SimdjsonWalker final : public JsonWalker {
 public:
  explicit SimdjsonWalker(Syntax syntax) : lenient_(syntax == Syntax::kLenient) {}

  absl::Status Walk(std::string_view document, JsonVisitor& visitor) override {
    // Reserving first keeps the padding from causing a second allocation and copy.
    padded_.clear();
    padded_.reserve(document.size() + simdjson::SIMDJSON_PADDING);
    padded_.append(document).append(simdjson::SIMDJSON_PADDING, ' ');
    size_ = document.size();
    try {
      simdjson::ondemand::document root = parser_.iterate(padded_.data(), size_, padded_.size());
      LARDER_RETURN_IF_ERROR(WalkValue(root.get_value().value(), visitor));
      if (root.at_end()) return absl::OkStatus();
      return visitor.OnSyntaxError(CauseOf(simdjson::TRAILING_CONTENT), "more follows its end");
    } catch (const simdjson::simdjson_error& error) {
      if (error.error() == simdjson::MEMALLOC)
        return absl::ResourceExhaustedError("there is too little memory to parse the JSON");
      return visitor.OnSyntaxError(CauseOf(error.error()), error.what());
    }
  }

  std::string_view text() const override { return {padded_.data(), size_}; }

 private:
  using Action = JsonVisitor::Action;
  using Container = JsonVisitor::Container;
  using Value = simdjson::ondemand::value;

  absl::Status WalkValue(Value value, JsonVisitor& visitor) const {
    std::string_view token = value.raw_json_token();
    if (token.starts_with('[')) return WalkContainer(value, Container::kArray, visitor);
    if (token.starts_with('{')) return WalkContainer(value, Container::kObject, visitor);
    if (token.starts_with('"'))
      return visitor.OnScalar(JsonVisitor::Scalar::kString, value.get_string(lenient_).value());
    while (!token.empty() && IsWhiteSpace(token.back())) token.remove_suffix(1);
    return visitor.OnScalar(KindOfUnquoted(token), token);
  }

  absl::Status WalkContainer(Value value, Container kind, JsonVisitor& visitor) const {
    const char* const begin = value.raw_json_token().data();
    LARDER_ASSIGN_OR_RETURN(const Action action, visitor.OnOpen(kind));
    if (action == Action::kSkip) return visitor.OnClose(kind, value.raw_json().value());
    if (kind == Container::kArray) {
      for (Value element : value.get_array()) LARDER_RETURN_IF_ERROR(WalkValue(element, visitor));
    } else {
      for (simdjson::ondemand::field field : value.get_object()) {
        LARDER_RETURN_IF_ERROR(visitor.OnKey(field.unescaped_key(lenient_).value()));
        LARDER_RETURN_IF_ERROR(WalkValue(field.value(), visitor));
      }
    }
    // simdjson has no location to give after the document's last bracket.
    simdjson::simdjson_result<const char*> next = value.current_location();
    const char* const end =
        next.error() == simdjson::SUCCESS ? next.value() : padded_.data() + size_;
    return visitor.OnClose(kind, std::string_view(begin, end));
  }

  bool IsWhiteSpace(char c) const {
    return absl::ascii_isspace(c) && (lenient_ || (c != '\v' && c != '\f'));
  }

  const bool lenient_;
  simdjson::ondemand::parser parser_;
  std::string padded_;
  size_t size_ = 0;  // Of the document, without the padding.
};

}  // namespace

std::unique_ptr<JsonWalker> JsonWalker::Create(Syntax syntax) {
  return std::make_unique<SimdjsonWalker>(syntax);
}

bool IsUtf8(std::string_view text) { return simdjson::validate_utf8(text); }

}  // namespace larder
