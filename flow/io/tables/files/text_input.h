// Reads a file or a pipe from front to back: as bytes, or as text in a sliding buffer. Neither
// class is thread-safe, and both throw as arrow_calls.h describes. Messages do not name the file.

#ifndef LARDER_FLOW_IO_TABLES_FILES_TEXT_INPUT_H_
#define LARDER_FLOW_IO_TABLES_FILES_TEXT_INPUT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "arrow/io/interfaces.h"
#include "arrow/util/compression.h"
#include "base/file.h"

namespace larder {

inline constexpr size_t kMaxTextRecordBytes = size_t{16} << 20;
// The header must lie within this many lines (in JSON, records) and bytes of the file's start.
inline constexpr int kMaxHeaderLine = 100;
inline constexpr size_t kHeaderSearchBytes = size_t{1} << 20;

// Reads a descriptor in order, since Arrow's file classes cannot read a pipe.
class ByteInput final : public arrow::io::InputStream {
 public:
  // `size` is 0 for a pipe.
  ByteInput(FileDescriptor fd, int64_t size);

  // The first few bytes, which show the format. They are still to be read.
  std::string_view magic() const { return magic_; }
  int fd() const { return fd_.get(); }
  int64_t position() const { return position_; }
  double fraction_read() const;

  arrow::Result<int64_t> Read(int64_t count, void* out) override;
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t count) override;
  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  const FileDescriptor fd_;
  const int64_t size_;
  std::string magic_;
  int64_t position_ = 0;
};

// Decompresses gzip and zstd. Text with a byte order mark becomes UTF-8, and other bytes pass as
// they are.
class TextInput {
 public:
  // InvalidArgument for a format that is not text.
  static absl::StatusOr<std::unique_ptr<TextInput>> Open(std::shared_ptr<ByteInput> file);
  ~TextInput();

  // The text that has been read and not yet consumed. Reading more invalidates views of it.
  std::string_view text() const { return std::string_view(text_).substr(consumed_); }
  // Whether text() is all that is left.
  bool at_end() const { return at_end_; }
  double fraction_read() const { return file_->fraction_read(); }

  void Consume(size_t bytes) { consumed_ += bytes; }
  // Reads until text() has at least `bytes` bytes, or the file ends.
  absl::Status ReadAtLeast(size_t bytes);

 private:
  class Decoder;

  explicit TextInput(std::shared_ptr<ByteInput> file);
  absl::Status ReadBlock();

  const std::shared_ptr<ByteInput> file_;
  std::unique_ptr<arrow::util::Codec> codec_;
  std::shared_ptr<arrow::io::InputStream> bytes_;
  std::unique_ptr<Decoder> decoder_;
  int64_t bytes_read_ = 0;
  std::string text_;
  size_t consumed_ = 0;
  bool at_end_ = false;
};

}  // namespace larder

#endif  // LARDER_FLOW_IO_TABLES_FILES_TEXT_INPUT_H_
