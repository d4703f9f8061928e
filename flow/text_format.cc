#include "flow/text_format.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/status.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/text_format.h"

namespace larder {
namespace {

constexpr size_t kMaxFileSize = 1 << 20;
constexpr int kMaxNesting = 16;
// In a section that is skipped, lists and values count as levels too.
constexpr int kMaxForeignNesting = 64;

using google::protobuf::io::Tokenizer;

class FirstError final : public google::protobuf::io::ErrorCollector {
 public:
  // If `unread` is given, the parser's warning about an unknown field counts as an error, unless
  // the field is in a message of the type `unread`.
  explicit FirstError(const google::protobuf::Descriptor* unread = nullptr) : unread_(unread) {}

  void RecordError(int line, int column, absl::string_view message) override {
    if (!text_.empty()) return;
    text_ = absl::StrCat("line ", line + 1, ", column ", column + 1, ": ", std::string(message),
                         absl::EndsWith(message, "got: ") ? "the end of the file" : "");
  }

  void RecordWarning(int line, int column, absl::string_view message) override {
    if (unread_ != nullptr && !absl::StrContains(message, unread_->full_name()))
      RecordError(line, column, message);
  }

  const std::string& text() const { return text_; }

 private:
  const google::protobuf::Descriptor* const unread_;
  std::string text_;
};

absl::StatusOr<std::string> PlainText(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    return absl::InvalidArgumentError("not text in UTF-8; if it is UTF-16, save it as UTF-8");
  }
  // The parser ends a comment only at a line feed.
  return absl::StrReplaceAll(absl::StripPrefix(text, "\xEF\xBB\xBF"),
                             {{"\r\n", "\n"}, {"\r", "\n"}});
}

// The format allows `step [{...}]` for `step: [{...}]`, but the parser cannot skip an unknown field
// that is written so. Every token keeps its line and, where there is room, its column.
std::string WithColonsBeforeLists(const std::string& text, FirstError& error) {
  google::protobuf::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  Tokenizer tokens(&stream, &error);
  tokens.set_comment_style(Tokenizer::SH_COMMENT_STYLE);
  tokens.set_allow_f_after_float(true);
  std::string result;
  int line = 0;
  int column = 0;
  while (tokens.Next()) {
    const Tokenizer::Token& token = tokens.current();
    if (token.text == "[" && tokens.previous().type == Tokenizer::TYPE_IDENTIFIER) {
      result += ':';
      ++column;
    }
    for (; line < token.line; ++line, column = 0) result += '\n';
    result.append(std::max(token.column - column, 0), ' ').append(token.text);
    column = token.end_column;
  }
  return result;
}

absl::Status CheckVersion(const google::protobuf::Message& message, int version) {
  const auto* field = message.GetDescriptor()->FindFieldByName("version");
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  if (!reflection.HasField(message, field)) return absl::OkStatus();
  const int found = reflection.GetInt32(message, field);
  if (found == version) return absl::OkStatus();
  return absl::UnimplementedError(
      absl::StrCat("the format's version is ", found, ", and this build reads ", version));
}

}  // namespace

absl::StatusOr<std::string> ReadTextFormatFile(const std::string& path) {
  LARDER_RETURN_IF_ERROR(File::Open(path).status());  // Refuses a pipe, on which ReadFile blocks.
  return ReadFile(path, kMaxFileSize);
}

absl::Status ParseTextFormat(std::string_view text, int version,
                             google::protobuf::Message& message) {
  LARDER_ASSIGN_OR_RETURN(const std::string plain, PlainText(text));
  FirstError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(kMaxNesting);
  const bool is_whole = parser.ParseFromString(plain, &message);
  // Checked first, since a later version's new fields are errors here.
  LARDER_RETURN_IF_ERROR(CheckVersion(message, version));
  return is_whole ? absl::OkStatus() : absl::InvalidArgumentError(error.text());
}

absl::Status ParseForeignTextFormat(std::string_view text,
                                    const google::protobuf::Descriptor& unread,
                                    google::protobuf::Message& message) {
  LARDER_ASSIGN_OR_RETURN(const std::string plain, PlainText(text));
  FirstError error(&unread);
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(kMaxForeignNesting);
  parser.AllowUnknownField(true);
  const bool is_whole = parser.ParseFromString(WithColonsBeforeLists(plain, error), &message);
  if (is_whole && error.text().empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(error.text());
}

}  // namespace larder
