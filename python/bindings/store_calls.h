// What the submodules that write to stores and folders share: how a job is interrupted, and how the
// generation that it returns reaches Python.

#ifndef LARDER_PYTHON_BINDINGS_STORE_CALLS_H_
#define LARDER_PYTHON_BINDINGS_STORE_CALLS_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "ps/store/generation.h"
#include "python/bindings/calls.h"

namespace larder::python {

inline std::string BytesIn(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

// A StoreProgress that ends the job at Ctrl-C. Call it without the GIL.
inline absl::Status StopIfInterrupted(std::string_view /*stage*/, double /*fraction*/) {
  return WasInterrupted() ? absl::CancelledError() : absl::OkStatus();
}

// Returns the fields of `larder.Generation`. Call it with the GIL held.
nb::dict DescribeStoredGeneration(const ps::Generation& generation);

}  // namespace larder::python

#endif  // LARDER_PYTHON_BINDINGS_STORE_CALLS_H_
