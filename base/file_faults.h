// Fault injection for file operations. A test installs a hook that makes chosen opens, reads,
// writes, syncs or renames fail.

#ifndef LARDER_BASE_FILE_FAULTS_H_
#define LARDER_BASE_FILE_FAULTS_H_

#include <functional>
#include <string_view>

namespace larder {

enum class FileOperation { kOpen, kRead, kWrite, kSync, kRename };

// While this object lives, `hook` runs before each file operation of the process, on the
// operation's thread. If the hook returns non-zero, the operation fails with that errno. Only one
// ScopedFileFaults may exist at a time, and it must outlive the operations that it sees.
class ScopedFileFaults {
 public:
  using Hook = std::function<int(FileOperation, std::string_view path)>;

  explicit ScopedFileFaults(Hook hook);
  ScopedFileFaults(const ScopedFileFaults&) = delete;
  ScopedFileFaults& operator=(const ScopedFileFaults&) = delete;
  ~ScopedFileFaults();

 private:
  Hook hook_;
};

// Call this before a file system call. Returns true, with errno set, if the operation must fail.
bool FileFaultInjected(FileOperation operation, std::string_view path);

}  // namespace larder

#endif  // LARDER_BASE_FILE_FAULTS_H_
