#include "flow/text_format.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/status.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/text_format.h"

namespace larder {
namespace {

constexpr size_t kMaxFileSize = 1 << 20;
constexpr int kMaxNesting = 16;

class FirstError final : public google::protobuf::io::ErrorCollector {
 public:
  void RecordError(int line, int column, absl::string_view message) override {
    if (!text_.empty()) return;
    text_ = absl::StrCat("line ", line + 1, ", column ", column + 1, ": ", std::string(message),
                         absl::EndsWith(message, "got: ") ? "the end of the file" : "");
  }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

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
  LARDER_RETURN_IF_ERROR(File::Open(path).status());  // A pipe would be waited for.
  return ReadFile(path, kMaxFileSize);
}

absl::Status ParseTextFormat(std::string_view text, int version,
                             google::protobuf::Message& message) {
  if (text.find('\0') != std::string_view::npos) {
    return absl::InvalidArgumentError("not text in UTF-8; if it is UTF-16, save it as UTF-8");
  }
  // The parser ends a comment only at a line feed.
  const std::string plain =
      absl::StrReplaceAll(absl::StripPrefix(text, "\xEF\xBB\xBF"), {{"\r\n", "\n"}, {"\r", "\n"}});
  FirstError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(kMaxNesting);
  const bool is_whole = parser.ParseFromString(plain, &message);
  // Checked first, since a later version's new fields are errors here.
  LARDER_RETURN_IF_ERROR(CheckVersion(message, version));
  return is_whole ? absl::OkStatus() : absl::InvalidArgumentError(error.text());
}

}  // namespace larder
