#include "flow/io/tables/files/json_framer.h"

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "flow/io/tables/table.h"

namespace larder {
namespace {

bool StartsLine(char c, bool after_carriage_return) {
  return c == '\r' || (c == '\n' && !after_carriage_return);
}

// Where the string that opens at `at` ends: at its quote, at a line break, or past the text.
size_t EndOfString(std::string_view text, size_t at) {
  for (++at; at < text.size() && text[at] != '"' && text[at] != '\n' && text[at] != '\r'; ++at) {
    if (text[at] == '\\') ++at;
  }
  return at;
}

}  // namespace

size_t JsonFramer::SkipGap(std::string_view text) {
  size_t at = 0;
  for (; at < text.size(); ++at) {
    const char c = text[at];
    if (c == (in_array_ ? ']' : '[')) {
      in_array_ = !in_array_;
    } else if (text.substr(at).starts_with("\xEF\xBB\xBF")) {
      at += 2;  // Files that were joined keep their byte order marks.
    } else if (c != ',' && !absl::ascii_isspace(c)) {
      break;
    }
    line_ += StartsLine(c, after_carriage_return_) ? 1 : 0;
    after_carriage_return_ = c == '\r';
  }
  return at;
}

JsonFramer::Result JsonFramer::Frame(std::string_view text, size_t& size) {
  int64_t line = line_;
  size_t depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    switch (text[at]) {
      case '"':
        at = EndOfString(text, at);
        if (at < text.size() && text[at] != '"') return Result::kUnclosedString;
        break;
      case '{':
      case '[':
        // The record's own braces do not count.
        if (depth++ > kMaxNesting) return Result::kTooDeep;
        break;
      case '}':
      case ']':
        if (--depth > 0) break;
        size = at + 1;
        line_ = line;
        after_carriage_return_ = false;
        return Result::kRecord;
      case '\r':
      case '\n':
        line += StartsLine(text[at], text[at - 1] == '\r') ? 1 : 0;
        break;
      default:
        break;
    }
  }
  return Result::kNeedsMoreText;
}

bool LooksLikeJson(std::string_view text) {
  const auto take = [&](std::string_view token) {
    text = absl::StripLeadingAsciiWhitespace(text);
    return absl::ConsumePrefix(&text, token);
  };
  take("[");
  return take("{") && (take("\"") || take("'"));
}

}  // namespace larder
