#include "base/shared_library.h"

#include <dlfcn.h>
#include <link.h>

#include <climits>
#include <cstdlib>
#include <utility>

#include "absl/strings/str_cat.h"

namespace larder {

SharedLibrary::SharedLibrary(std::string_view title, absl::Span<const std::string> files)
    : title_(title) {
  std::string causes;
  for (const std::string& file : files) {
    // To dlopen, the empty name means the program itself.
    if (!file.empty()) handle_ = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the message per thread.
    const char* const cause = file.empty() ? "the file name is empty" : dlerror();
    absl::StrAppend(&causes, causes.empty() ? "" : "; ", cause);
  }
  status_ = absl::FailedPreconditionError(absl::StrCat("cannot open ", title, ": ", causes));
}

void* SharedLibrary::Address(const char* symbol) {
  if (!status_.ok()) return nullptr;
  void* const address = dlsym(handle_, symbol);
  if (address == nullptr) {
    status_ = absl::FailedPreconditionError(
        absl::StrCat("cannot use ", FileName(), " as ", title_, ": it has no ", symbol));
  }
  return address;
}

std::string SharedLibrary::FileName() const {
  const link_map* map = nullptr;
  if (handle_ == nullptr || dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) {
    return title_;
  }
  char resolved[PATH_MAX];
  const std::string path = realpath(map->l_name, resolved) != nullptr ? resolved : map->l_name;
  return path.substr(path.rfind('/') + 1);
}

std::shared_ptr<void> SharedLibrary::IntoOwner() && {
  if (handle_ == nullptr) return nullptr;
  return {std::exchange(handle_, nullptr), dlclose};
}

}  // namespace larder
