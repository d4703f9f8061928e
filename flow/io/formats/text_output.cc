#include "flow/io/formats/text_output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/path.h"
#include "base/status.h"

namespace larder {
namespace {

// These names mean an open descriptor even when the shell has pointed it at a regular file.
std::optional<int> DescriptorNamed(std::string_view path) {
  if (path == "-" || path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  int fd = 0;
  if (absl::ConsumePrefix(&path, "/dev/fd/") && absl::SimpleAtoi(path, &fd)) return fd;
  return std::nullopt;
}

}  // namespace

bool IsStream(const std::string& path) {
  struct stat info{};
  return DescriptorNamed(path).has_value() ||
         (stat(path.c_str(), &info) == 0 && (S_ISCHR(info.st_mode) || S_ISFIFO(info.st_mode)));
}

absl::StatusOr<TextOutput> TextOutput::Create(const std::string& path) {
  if (IsStream(path)) {
    const std::optional<int> named = DescriptorNamed(path);
    FileDescriptor stream(named.has_value() ? fcntl(*named, F_DUPFD_CLOEXEC, 0)
                                            : open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (stream.get() < 0) return FileErrorFromErrno(path, "open");
    return TextOutput(path == "-" ? "standard output" : path, std::move(stream));
  }
  struct stat info{};
  const bool is_link = lstat(path.c_str(), &info) == 0 && S_ISLNK(info.st_mode);
  LARDER_ASSIGN_OR_RETURN(AtomicFile file,
                          AtomicFile::Create(is_link ? RealPath(path).value_or(path) : path));
  return TextOutput(std::move(file));
}

absl::Status TextOutput::Append(std::string_view text) {
  return file_.has_value() ? file_->Append(text) : WriteAll(stream_, text, stream_name_);
}

}  // namespace larder
