#include "flow/io/formats/json/json_reader.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/formats/json/json_framer.h"
#include "flow/io/formats/json/json_record.h"
#include "flow/io/formats/text.h"

namespace larder {
namespace {

using NewFields = JsonRecordParser::NewFields;
using Result = JsonFramer::Result;

// Enough for a byte order mark, and for a message to quote.
constexpr size_t kLookaheadBytes = 64;

class JsonReader final : public RecordReader {
 public:
  explicit JsonReader(TextInput input) : input_(std::move(input)) {}

  absl::Status LearnColumns();

  const std::string& name() const override { return input_.name(); }
  const std::vector<std::string>& header() const override { return parser_->columns(); }
  double fraction_read() const override { return input_.fraction_read(); }
  absl::StatusOr<bool> Next() override;

  TextRecord record() const override {
    TextRecord record = parser_->record();
    record.line = line_;
    return record;
  }

  std::string Place() const override {
    return absl::StrCat(name(), ": line ", line_,
                        shares_line_ ? absl::StrCat(", record ", records_ + 1) : "");
  }

 private:
  absl::StatusOr<bool> SkipToRecord();
  // Returns the size of the record that the text starts with.
  absl::StatusOr<size_t> Frame(JsonFramer& framer);
  absl::Status Parse(size_t size, NewFields new_fields) {
    const absl::Status status = parser_->Parse(input_.text().substr(0, size), new_fields);
    return status.ok() ? status : Annotate(status, Place());
  }
  absl::Status Error(std::string_view cause) const {
    return absl::InvalidArgumentError(absl::StrCat(Place(), ": ", cause));
  }

  TextInput input_;
  JsonFramer framer_;
  const std::unique_ptr<JsonRecordParser> parser_ = JsonRecordParser::Create();
  int64_t line_ = 0;
  int64_t records_ = -1;      // The number of records before the current record.
  bool shares_line_ = false;  // Whether the previous record starts on the same line.
};

absl::Status JsonReader::LearnColumns() {
  LARDER_ASSIGN_OR_RETURN(const bool found, SkipToRecord());
  if (!found) return Error("the file is empty, or holds no record");
  LARDER_RETURN_IF_ERROR(input_.ReadAtLeast(kHeaderSearchBytes));
  JsonFramer ahead = framer_;
  LARDER_ASSIGN_OR_RETURN(size_t size, Frame(ahead));
  LARDER_RETURN_IF_ERROR(Parse(size, NewFields::kBecomeColumns));
  // Some writers leave out a field that is null. Next() reports any fault in these records.
  std::string_view rest = input_.text().substr(0, std::max(size, kHeaderSearchBytes));
  for (int count = 1; count < kMaxHeaderLine; ++count) {
    rest.remove_prefix(size);
    rest.remove_prefix(ahead.SkipGap(rest));
    if (!rest.starts_with('{') || ahead.Frame(rest, size) != Result::kRecord ||
        !parser_->Parse(rest.substr(0, size), NewFields::kBecomeColumns).ok()) {
      break;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> JsonReader::Next() {
  ++records_;
  LARDER_ASSIGN_OR_RETURN(const bool found, SkipToRecord());
  if (!found) return false;
  LARDER_ASSIGN_OR_RETURN(const size_t size, Frame(framer_));
  LARDER_RETURN_IF_ERROR(Parse(size, NewFields::kAreIgnored));
  input_.Consume(size);
  return true;
}

absl::StatusOr<bool> JsonReader::SkipToRecord() {
  while (true) {
    LARDER_RETURN_IF_ERROR(input_.ReadAtLeast(kLookaheadBytes));
    const size_t gap = framer_.SkipGap(input_.text());
    if (gap == 0) break;
    input_.Consume(gap);
  }
  shares_line_ = records_ > 0 && line_ == framer_.line();
  line_ = framer_.line();
  const std::string_view text = input_.text();
  if (text.starts_with('{')) return true;
  if (!text.empty()) {
    return Error(absl::StrCat(Quoted(text.substr(0, text.find_first_of("\r\n"))),
                              R"( is no record; write a JSON object for each row: {"name": 1})"));
  }
  if (framer_.in_array()) return Error("the file ends inside its array of records");
  return false;
}

absl::StatusOr<size_t> JsonReader::Frame(JsonFramer& framer) {
  while (true) {
    size_t size = input_.text().size();
    const Result result = framer.Frame(input_.text(), size);
    if (result == Result::kUnclosedString) return Error("a string is not closed on its line");
    if (result == Result::kTooDeep) {
      return Error(absl::StrCat("a field nests deeper than the limit of ", kMaxNesting,
                                ", or a bracket is not closed"));
    }
    if (size > kMaxTextRecordBytes) {
      return Error(absl::StrCat("the record is longer than the limit of ",
                                kMaxTextRecordBytes >> 20, " MiB, or a bracket is not closed"));
    }
    if (result == Result::kRecord) return size;
    if (input_.at_end()) return Error("the record is cut short: a bracket is not closed");
    LARDER_RETURN_IF_ERROR(input_.ReadMore());
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<RecordReader>> OpenJsonReader(TextInput input) {
  auto reader = std::make_unique<JsonReader>(std::move(input));
  LARDER_RETURN_IF_ERROR(reader->LearnColumns());
  return reader;
}

}  // namespace larder
