// Reads a text file or a pipe into a sliding buffer of UTF-8, a block at a time, for the CSV and
// JSON readers. A TextInput owns its file descriptor, and its error messages name the file.

#ifndef LARDER_FLOW_IO_FORMATS_TEXT_INPUT_H_
#define LARDER_FLOW_IO_FORMATS_TEXT_INPUT_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/file.h"

namespace larder {

// Drops a byte order mark and decodes UTF-16. Other encodings pass unchanged. Reads front to back,
// so pipes work. Not thread-safe.
class TextInput {
 public:
  // "-" is standard input. `name`, if given, stands for the path in messages. InvalidArgument for
  // a format that is known not to be text.
  static absl::StatusOr<TextInput> Open(const std::string& path, std::string name = "");

  // The name by which error messages refer to the file.
  const std::string& name() const { return name_; }
  // The text that has been read and not yet consumed. Reading more invalidates views of this text.
  std::string_view text() const { return std::string_view(text_).substr(consumed_); }
  // Whether text() is all that is left.
  bool at_end() const { return at_end_ && undecoded_.empty(); }
  // From 0 to 1, or 0 throughout for a pipe.
  double fraction_read() const;

  void Consume(size_t bytes) { consumed_ += bytes; }
  // Reads until text() has at least `bytes` bytes, or the file ends.
  absl::Status ReadAtLeast(size_t bytes);
  // Reads until text() has doubled, so that rescanning a long record takes linear time in total.
  absl::Status ReadMore() { return ReadAtLeast(2 * text().size() + 1); }

 private:
  enum class Encoding : uint8_t { kBytes, kUtf16LittleEndian, kUtf16BigEndian };

  TextInput(std::string name, FileDescriptor fd) : name_(std::move(name)), fd_(std::move(fd)) {}

  absl::Status ReadBlock();
  absl::Status DetectEncoding();
  absl::Status DecodeUtf16();

  std::string name_;
  FileDescriptor fd_;
  Encoding encoding_ = Encoding::kBytes;
  std::string undecoded_;
  std::string text_;
  size_t consumed_ = 0;  // The bytes of `text_` that have been consumed.
  int64_t size_ = 0;
  int64_t bytes_read_ = 0;
  bool at_end_ = false;
};

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_TEXT_INPUT_H_
