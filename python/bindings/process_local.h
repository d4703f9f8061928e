// Holds one of Larder's objects for a Python object. Threads do not survive a fork, so a forked
// child must neither use nor destroy what its parent made: either could wait forever.

#ifndef LARDER_PYTHON_BINDINGS_PROCESS_LOCAL_H_
#define LARDER_PYTHON_BINDINGS_PROCESS_LOCAL_H_

#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "python/bindings/calls.h"

namespace larder::python {

// Use it only with the GIL held. The result of get() may be used without the GIL.
template <typename T>
class ProcessLocal {
 public:
  explicit ProcessLocal(std::shared_ptr<T> object)
      : object_(std::make_unique<std::shared_ptr<T>>(std::move(object))) {}
  ProcessLocal(ProcessLocal&&) = default;
  ~ProcessLocal() {
    if (fork_depth_ != ForkDepth()) std::ignore = object_.release();
    if (object_ != nullptr) DestroyWithoutGil([&] { object_.reset(); });
  }

  // Throws in a forked child.
  const std::shared_ptr<T>& get() const {
    if (fork_depth_ != ForkDepth()) {
      ValueOrRaise(absl::FailedPreconditionError(
          "this object was made before the process was forked; make a new one in the child"));
    }
    return *object_;
  }

 private:
  std::unique_ptr<std::shared_ptr<T>> object_;
  const int fork_depth_ = ForkDepth();
};

}  // namespace larder::python

#endif  // LARDER_PYTHON_BINDINGS_PROCESS_LOCAL_H_
