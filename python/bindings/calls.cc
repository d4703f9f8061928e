#include "python/bindings/calls.h"

#include <cxxabi.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <exception>
#include <mutex>
#include <string>
#include <vector>

namespace larder::python {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kSignalInterval(50);

// The state of a thread that has released the GIL.
struct ReleasedThread {
  PyThreadState* state = nullptr;
  Clock::time_point check_signals_at = Clock::now() + kSignalInterval;
  bool interrupted = false;
};
thread_local ReleasedThread* released_thread = nullptr;

std::atomic<int> calls_in_flight = 0;
int fork_depth = 0;
// A thread that was inside Larder during a fork may have held a lock that every model needs, such
// as oneDNN's, and no thread of the child will release that lock.
bool forked_during_call = false;

struct Warnings {
  std::mutex mutex;
  std::vector<std::string> messages;
  std::atomic<bool> pending = false;
};
// Never destroyed, since Larder's threads may outlive the interpreter.
Warnings* warnings = new Warnings;

[[maybe_unused]] const int kForkHandler = pthread_atfork(nullptr, nullptr, [] {
  ++fork_depth;
  forked_during_call |= calls_in_flight > 0;
  warnings = new Warnings;
});

// While the interpreter shuts down, Python ends a daemon thread that asks for the GIL by unwinding
// its stack, which would abort the process. Such a thread waits for the end instead.
void AcquireGil(PyThreadState* state) noexcept {
  try {
    PyEval_RestoreThread(state);
  } catch (const abi::__forced_unwind&) {
    while (true) pause();
  }
}

std::exception_ptr RunReleased(absl::FunctionRef<void()> work) noexcept {
  ++calls_in_flight;
  ReleasedThread thread = {.state = PyEval_SaveThread()};
  ReleasedThread* const outer = std::exchange(released_thread, &thread);
  std::exception_ptr exception;
  try {
    work();
  } catch (...) {
    exception = std::current_exception();
  }
  released_thread = outer;
  --calls_in_flight;
  AcquireGil(thread.state);
  return exception;
}

void IssueWarnings() {
  if (!warnings->pending) return;
  std::unique_lock lock(warnings->mutex);
  const std::vector<std::string> messages = std::exchange(warnings->messages, {});
  warnings->pending = false;
  lock.unlock();
  for (const std::string& message : messages)
    nb::module_::import_("larder.errors").attr("_warn")(TextOf(message));
}

}  // namespace

nb::object TextOf(std::string_view text) {
  return nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "backslashreplace");
}

void ValueOrRaise(const absl::Status& status) {
  if (status.ok()) return;
  const nb::object error = nb::module_::import_("larder.errors")
                               .attr("_error_for")(absl::StatusCodeToString(status.code()).c_str(),
                                                   TextOf(status.message()));
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

void RunWithoutGil(absl::FunctionRef<void()> work) {
  if (forked_during_call) {
    ValueOrRaise(absl::FailedPreconditionError(
        "this process was forked while another thread was running Larder, so it cannot use Larder; "
        "start it with multiprocessing's 'spawn' or 'forkserver' method"));
  }
  const std::exception_ptr exception = RunReleased(work);
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  if (exception != nullptr) std::rethrow_exception(exception);
  IssueWarnings();
}

bool WasInterrupted() {
  ReleasedThread* const thread = released_thread;
  if (thread == nullptr) return false;
  if (thread->interrupted || Clock::now() < thread->check_signals_at) return thread->interrupted;
  AcquireGil(thread->state);
  // The handler's exception stays in the thread's state until the work has ended.
  thread->interrupted = PyErr_CheckSignals() != 0;
  PyEval_SaveThread();
  thread->check_signals_at = Clock::now() + kSignalInterval;
  return thread->interrupted;
}

bool IsInSignalHandler() { return released_thread != nullptr; }

void Warn(std::string_view message) {
  const std::scoped_lock lock(warnings->mutex);
  warnings->messages.emplace_back(message);
  warnings->pending = true;
}

void DestroyWithoutGil(absl::FunctionRef<void()> destroy) noexcept { RunReleased(destroy); }

int ForkDepth() { return fork_depth; }

}  // namespace larder::python
