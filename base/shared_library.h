// Loads a shared library at run time with dlopen, and looks up its symbols.

#ifndef LARDER_BASE_SHARED_LIBRARY_H_
#define LARDER_BASE_SHARED_LIBRARY_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/types/span.h"

namespace larder {

// Find every symbol, then check status() once. The library stays loaded after this object is
// destroyed, until the process ends, because many libraries start threads of their own. Not
// thread-safe.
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

  // The name of the library's file with symbolic links resolved, so it usually ends in the exact
  // version. Returns the title if the library is not open.
  std::string FileName() const;

  // Use this for a library that is safe to unload. The library is unloaded when the last copy of
  // the result is destroyed. The pointer is the same whichever path the library was opened by, and
  // null if the library is not open.
  std::shared_ptr<void> IntoOwner() &&;

 private:
  void* Address(const char* symbol);

  std::string title_;
  void* handle_ = nullptr;
  absl::Status status_;
};

}  // namespace larder

#endif  // LARDER_BASE_SHARED_LIBRARY_H_
