#include "python/bindings/openmp_threads.h"

#include <atomic>

#include "base/borrowed_threads.h"
#include "base/shared_library.h"
#include "python/bindings/calls.h"

namespace larder::python {
namespace {

// What GCC compiles `#pragma omp parallel` to. LLVM's and Intel's runtimes export it too.
using GompParallel = void(void (*work)(void*), void* data, unsigned threads, unsigned flags);
std::atomic<GompParallel*> gomp_parallel = nullptr;

void RunOnOpenMpTeam(absl::FunctionRef<void()> work) {
  const auto run = [](void* data) { (*static_cast<absl::FunctionRef<void()>*>(data))(); };
  // With 0 threads, the team has the size that torch.set_num_threads chose.
  gomp_parallel.load()(run, &work, /*threads=*/0, /*flags=*/0);
}

}  // namespace

void UseOpenMpOf(const std::string& library) {
  gomp_parallel = SharedLibrary(library, {library}).Find<GompParallel>("GOMP_parallel");
}

void CallOnOpenMpThreads(absl::FunctionRef<absl::Status()> work) {
  // After a fork, GNU's runtime would wait for threads that no longer exist.
  const bool borrows = gomp_parallel != nullptr && ForkDepth() == 0;
  Call([&] {
    const BorrowedThreads threads(borrows ? RunOnOpenMpTeam : nullptr);
    return work();
  });
}

}  // namespace larder::python
