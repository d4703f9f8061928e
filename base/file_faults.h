// The seam through which tests make file operations fail.

#ifndef LARDER_BASE_FILE_FAULTS_H_
#define LARDER_BASE_FILE_FAULTS_H_

#include <functional>
#include <string_view>

namespace larder {

enum class FileOperation { kOpen, kRead, kWrite, kSync, kRename };

// While it lives, `hook` runs before each file operation of the process, on the operation's thread,
// and a non-zero result is the errno that the operation fails with. One may exist at a time, and it
// must outlive the operations that it sees.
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

// For code that makes system calls: true, with errno set, if the operation is to fail.
bool FileFaultInjected(FileOperation operation, std::string_view path);

}  // namespace larder

#endif  // LARDER_BASE_FILE_FAULTS_H_
