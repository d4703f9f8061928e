// Writes text either to a file, which is replaced atomically, or to a stream such as standard
// output.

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

// A file appears whole at Commit(), or not at all. Standard output, a pipe or a device receives the
// text as it is appended, since such output cannot be taken back. Not thread-safe.
class TextOutput {
 public:
  // "-" is standard output. A symbolic link is followed, not replaced.
  static absl::StatusOr<TextOutput> Create(const std::string& path);

  // Writes at once, without buffering.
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

// Whether `path` names a stream, which TextOutput writes to directly and does not replace.
bool IsStream(const std::string& path);

}  // namespace larder

#endif  // LARDER_FLOW_IO_FORMATS_TEXT_OUTPUT_H_
