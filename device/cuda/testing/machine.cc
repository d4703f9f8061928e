#include "device/cuda/testing/machine.h"

#include <chrono>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <thread>

#include "device/cuda/testing/control.h"

namespace larder::cuda_double {
namespace {

class FakeCudaMachine final : public Control {
 public:
  // Never destroyed, since its thread runs until the process ends.
  static FakeCudaMachine& Get() {
    static auto* const kMachine = new FakeCudaMachine;
    return *kMachine;
  }

  void Fail(std::string_view prefix, int64_t skipped) override {
    const std::scoped_lock lock(mutex);
    fault_prefix_ = prefix;
    calls_before_fault_ = skipped;
    failed_function_ = "";
  }

  std::string_view EndFault() override {
    const std::scoped_lock lock(mutex);
    calls_before_fault_ = -1;
    return failed_function_;
  }

  int64_t CountCalls(std::string_view prefix) override {
    const std::scoped_lock lock(mutex);
    int64_t total = 0;
    for (const auto& [name, count] : calls_) total += name.starts_with(prefix) ? count : 0;
    return total;
  }

  void Hold(bool held) override {
    const std::scoped_lock lock(mutex);
    held_ = held;
  }

  // Returns whether the call fails.
  bool Enter(std::string_view name) {
    ++calls_[name];
    if (calls_before_fault_ < 0 || !name.starts_with(fault_prefix_) || calls_before_fault_-- > 0) {
      return false;
    }
    failed_function_ = name;
    return true;
  }

  std::mutex mutex;
  std::vector<Object*> objects;
  std::set<CUstream> busy_streams;

 private:
  FakeCudaMachine() {
    std::thread([this] { RunWorkLate(); }).detach();
  }

  void RunWorkLate() {
    while (true) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      const std::scoped_lock lock(mutex);
      if (held_) continue;
      for (CUstream stream : std::exchange(busy_streams, {})) stream->RunUntil(stream->queued);
    }
  }

  std::map<std::string_view, int64_t> calls_;
  std::string fault_prefix_;
  int64_t calls_before_fault_ = -1;
  std::string_view failed_function_;
  bool held_ = false;
};

}  // namespace

void Violation(const char* format, ...) {
  std::va_list arguments;
  va_start(arguments, format);
  std::fputs("CUDA double: ", stderr);
  std::vfprintf(stderr, format, arguments);
  std::fputs("\n", stderr);
  va_end(arguments);
  std::abort();
}

ApiCall::ApiCall(const char* name)
    : lock_(FakeCudaMachine::Get().mutex),
      name_(name),
      fails_(FakeCudaMachine::Get().Enter(name)) {}

CUcontext ApiCall::context() const {
  if (ContextStack().empty() || ContextStack().back()->retained == 0) {
    Violation("%s with no current context", name_);
  }
  return ContextStack().back();
}

void ApiCall::CheckUsable(const Object* object) const {
  if (object == nullptr) Violation("%s of a null handle", name_);
  if (!object->alive) Violation("%s of this %s after its release", name_, object->kind);
  if (object->context != context()) Violation("%s of another context's %s", name_, object->kind);
}

std::vector<CUcontext>& ContextStack() {
  thread_local std::vector<CUcontext> stack;
  return stack;
}

std::vector<Object*>& AllObjects() { return FakeCudaMachine::Get().objects; }

extern "C" Control* LarderCudaDoubleControl() { return &FakeCudaMachine::Get(); }

}  // namespace larder::cuda_double

void CUstream_st::Queue(std::function<void()> step) {
  steps.push_back(std::move(step));
  ++queued;
  larder::cuda_double::FakeCudaMachine::Get().busy_streams.insert(this);
}

void CUstream_st::RunUntil(uint64_t count) {
  for (; done < count; ++done) {
    steps.front()();
    steps.pop_front();
  }
}
