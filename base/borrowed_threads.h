// Lets a ThreadPool's loops run on another library's threads. A library such as OpenMP keeps its
// idle threads spinning, and the pool's own workers would have to compete with them for the cores.

#ifndef LARDER_BASE_BORROWED_THREADS_H_
#define LARDER_BASE_BORROWED_THREADS_H_

#include <utility>

#include "absl/functional/function_ref.h"

namespace larder {

// While this object lives, the parallel loops that its thread starts, on any pool, use `team` in
// place of the pool's workers. It must be destroyed on the thread that made it.
class BorrowedThreads {
 public:
  // Calls `work` on one or more threads at once, and returns when all those calls have ended.
  using Team = void (*)(absl::FunctionRef<void()> work);

  // A null team stands for the pool's own workers.
  explicit BorrowedThreads(Team team) : outer_(std::exchange(Slot(), team)) {}
  BorrowedThreads(const BorrowedThreads&) = delete;
  BorrowedThreads& operator=(const BorrowedThreads&) = delete;
  ~BorrowedThreads() { Slot() = outer_; }

  static Team current() { return Slot(); }

 private:
  static Team& Slot();

  const Team outer_;
};

}  // namespace larder

#endif  // LARDER_BASE_BORROWED_THREADS_H_
