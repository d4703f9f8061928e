// Shared libraries that are opened at run time.

#ifndef LARDER_BASE_SHARED_LIBRARY_H_
#define LARDER_BASE_SHARED_LIBRARY_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/types/span.h"

namespace larder {

// Find every symbol, then look at status() once. The library outlives this object: it stays loaded
// until the process ends, since many start threads of their own. Not thread-safe.
class SharedLibrary {
 public:
  // Opens the first of `files` that dlopen can. `title` names the library in messages.
  SharedLibrary(std::string_view title, absl::Span<const std::string> files);
  SharedLibrary(SharedLibrary&&) = default;
  SharedLibrary& operator=(SharedLibrary&&) = default;

  // Null if there is no such symbol, or after any failure.
  template <typename T>
  T* Find(const char* symbol) {
    return reinterpret_cast<T*>(Address(symbol));
  }

  // FailedPrecondition if the library, or any symbol so far, was missing.
  const absl::Status& status() const { return status_; }

  // With links resolved, so it usually ends in the exact version. The title if it is not open.
  std::string FileName() const;

  // For a library that may be unloaded, which happens with the result's last copy. The pointer is
  // the same for every path to one library, and null if it is not open.
  std::shared_ptr<void> IntoOwner() &&;

 private:
  void* Address(const char* symbol);

  std::string title_;
  void* handle_ = nullptr;
  absl::Status status_;
};

}  // namespace larder

#endif  // LARDER_BASE_SHARED_LIBRARY_H_
