// Writing text to a file or a stream.

#ifndef LARDER_FLOW_IO_FORMATS_TEXT_OUTPUT_H_
#define LARDER_FLOW_IO_FORMATS_TEXT_OUTPUT_H_

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/atomic_file.h"
#include "base/file.h"

namespace larder {

// A file appears at Commit(), whole, or not at all. Standard output, a pipe or a device cannot take
// text back, and gets it as it is written. Not thread-safe.
class TextOutput {
 public:
  // "-" is standard output. A symbolic link is followed, not replaced.
  static absl::StatusOr<TextOutput> Create(const std::string& path);

  // Unbuffered.
  absl::Status Append(std::string_view text);
  absl::Status Commit() { return file_.has_value() ? file_->Commit() : absl::OkStatus(); }

 private:
  explicit TextOutput(AtomicFile file) : file_(std::move(file)) {}
  TextOutput(std::string name, FileDescriptor stream)
      : stream_name_(std::move(name)), stream_(std::move(stream)) {}

  std::optional<AtomicFile> file_;
  std::string stream_name_;
  FileDescriptor stream_;
};

// Whether TextOutput would write to `path` directly.
bool IsStream(const std::string& path);

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_TEXT_OUTPUT_H_
