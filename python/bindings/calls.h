// How the extension module calls Larder's libraries: without the GIL, with Ctrl-C noticed, and with
// statuses and warnings turned into Python's. Call everything here with the GIL held, unless its
// comment says otherwise.

#ifndef LARDER_PYTHON_BINDINGS_CALLS_H_
#define LARDER_PYTHON_BINDINGS_CALLS_H_

#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "nanobind/nanobind.h"

namespace larder::python {

namespace nb = nanobind;

// Returns a str. The text may quote a file, so bytes that are not UTF-8 are written as escapes.
nb::object TextOf(std::string_view text);

// Throws the exception of larder.errors that matches the status, unless the status is OK.
void ValueOrRaise(const absl::Status& status);

template <typename T>
T ValueOrRaise(absl::StatusOr<T> result) {
  ValueOrRaise(result.status());
  return *std::move(result);
}

// Runs `work` without the GIL. Afterwards it issues the warnings that Warn has collected, and
// throws the exception of a signal handler if WasInterrupted ran one that failed.
void RunWithoutGil(absl::FunctionRef<void()> work);

// The same for work that returns a Status or a StatusOr. Returns the value, or throws.
template <typename Work>
auto Call(Work work) {
  std::optional<std::invoke_result_t<Work>> result;
  RunWithoutGil([&] { result.emplace(work()); });
  return ValueOrRaise(*std::move(result));
}

// Long work should ask this often, on the thread that runs it, and end early if it is true. It runs
// Python's signal handlers, at most 20 times a second. Call it without the GIL.
bool WasInterrupted();

// Whether the caller is a signal handler that WasInterrupted is running.
bool IsInSignalHandler();

// Collects a RuntimeWarning, for the next call that ends. Thread-safe, and needs no GIL.
void Warn(std::string_view message);

// Runs a destructor without the GIL, which it may block for long.
void DestroyWithoutGil(absl::FunctionRef<void()> destroy) noexcept;

// How many forks lie between this process and the process that imported the module.
int ForkDepth();

}  // namespace larder::python

#endif  // LARDER_PYTHON_BINDINGS_CALLS_H_
