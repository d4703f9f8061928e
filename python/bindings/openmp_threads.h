// Runs Larder's parallel loops on PyTorch's OpenMP threads. Those threads spin between PyTorch's
// operators, so Larder's own workers would find no free core in the middle of a training step. Call
// everything here with the GIL held.

#ifndef LARDER_PYTHON_BINDINGS_OPENMP_THREADS_H_
#define LARDER_PYTHON_BINDINGS_OPENMP_THREADS_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace larder::python {

// Chooses the OpenMP runtime that this loaded library depends on, if it depends on one.
void UseOpenMpOf(const std::string& library);

// Like Call. Without a runtime, and in a forked child, the pools use their own workers.
void CallOnOpenMpThreads(absl::FunctionRef<absl::Status()> work);

}  // namespace larder::python

#endif  // LARDER_PYTHON_BINDINGS_OPENMP_THREADS_H_
