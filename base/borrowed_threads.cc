#include "base/borrowed_threads.h"

namespace larder {

BorrowedThreads::Team& BorrowedThreads::Slot() {
  thread_local Team team = nullptr;
  return team;
}

}  // namespace larder
