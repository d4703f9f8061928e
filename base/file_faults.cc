#include "base/file_faults.h"

#include <atomic>
#include <cerrno>
#include <utility>

namespace larder {
namespace {

std::atomic<const ScopedFileFaults::Hook*> active_hook = nullptr;

}  // namespace

ScopedFileFaults::ScopedFileFaults(Hook hook) : hook_(std::move(hook)) { active_hook = &hook_; }

ScopedFileFaults::~ScopedFileFaults() { active_hook = nullptr; }

bool FileFaultInjected(FileOperation operation, std::string_view path) {
  const ScopedFileFaults::Hook* hook = active_hook.load(std::memory_order_acquire);
  const int error = hook == nullptr ? 0 : (*hook)(operation, path);
  if (error != 0) errno = error;
  return error != 0;
}

}  // namespace larder
