#include "device/ascend/testing/machine.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iterator>
#include <utility>

namespace larder::ascend {
namespace {

// Long enough for a caller that does not wait to get ahead of the stream.
constexpr std::chrono::microseconds kStartDelay(50);

bool Contains(const Buffer& buffer, const void* data, size_t size) {
  const size_t offset =
      reinterpret_cast<uintptr_t>(data) - reinterpret_cast<uintptr_t>(buffer.data());
  return offset < buffer.size() && size <= buffer.size() - offset;
}

}  // namespace

void Require(bool holds, std::string_view rule) {
  if (holds) return;
  std::fprintf(stderr, "the double of ACL saw a broken rule: %s\n", std::string(rule).c_str());
  std::abort();
}

FakeAclMachine& FakeAclMachine::Get() {
  static auto* const machine = new FakeAclMachine();
  return *machine;
}

void FakeAclMachine::FailAfter(const std::string& function, int64_t successes, int code) {
  const Lock lock(mutex);
  failing_ = function;
  successes_left_ = successes;
  failure_code_ = code;
}

bool FakeAclMachine::CancelFailure() {
  const Lock lock(mutex);
  return std::exchange(failure_code_, 0) != 0;
}

void FakeAclMachine::HoldCopies(bool hold) {
  const Lock lock(mutex);
  copies_held_ = hold;
  changed.notify_all();
}

int64_t FakeAclMachine::count(const std::string& function) const {
  const Lock lock(mutex);
  return counts_.contains(function) ? counts_.at(function) : 0;
}

std::vector<std::string> FakeAclMachine::functions() const {
  const Lock lock(mutex);
  std::vector<std::string> names;
  names.reserve(counts_.size());
  for (const auto& [name, count] : counts_) names.push_back(name);
  return names;
}

std::vector<FakeAclControl::StreamSettings> FakeAclMachine::streams() const {
  const Lock lock(mutex);
  std::vector<StreamSettings> settings;
  settings.reserve(live_streams.size());
  for (const auto& [handle, stream] : live_streams) settings.push_back(stream.settings);
  return settings;
}

int FakeAclMachine::device_holds() const {
  const Lock lock(mutex);
  return devices[0].holds + devices[1].holds;
}

int FakeAclMachine::Enter(const std::string& function) {
  ++counts_[function];
  return function == failing_ && successes_left_-- == 0 ? std::exchange(failure_code_, 0) : 0;
}

void* FakeAclMachine::NewHandle() {
  return reinterpret_cast<void*>(++handles_);  // NOLINT(performance-no-int-to-ptr)
}

void* FakeAclMachine::StartStream(Device& device, uint32_t flags) {
  void* const handle = NewHandle();
  Stream& stream = live_streams[handle];
  stream.device = &device;
  stream.settings.flags = flags;
  stream.thread = std::thread([this, &stream] { Work(stream); });
  return handle;
}

void FakeAclMachine::EndStream(Lock& lock, void* handle) {
  auto node = live_streams.extract(handle);
  node.mapped().ending = true;
  changed.notify_all();
  lock.unlock();
  node.mapped().thread.join();
  lock.lock();
}

int FakeAclMachine::Queue(Stream& stream, Task task) {
  if (stream.device->failure != 0) return stream.device->failure;
  stream.tasks.push_back(std::move(task));
  changed.notify_all();
  return 0;
}

void FakeAclMachine::Work(Stream& stream) {
  Lock lock(mutex);
  while (true) {
    changed.wait(lock, [&] { return stream.ending || !stream.tasks.empty(); });
    if (stream.ending) return;
    lock.unlock();
    std::this_thread::sleep_for(kStartDelay);
    lock.lock();
    for (; !stream.tasks.empty(); stream.tasks.pop_front()) {
      const Task& task = stream.tasks.front();
      changed.wait(lock, [&] {
        return (task.awaited == nullptr || *task.awaited) && (task.copy.size == 0 || !copies_held_);
      });
      if (task.reached != nullptr) *task.reached = true;
      changed.notify_all();
      if (task.copy.size == 0 || stream.device->failure != 0) continue;
      if (const int code = Enter(kQueuedCopy); code != 0) {
        (stream.device->stops_on_failure ? stream.device->failure : stream.failure) = code;
      } else {
        const Copy real = Resolve(*stream.device, task.copy);
        std::memcpy(real.to, real.from, real.size);
      }
    }
  }
}

FakeAclMachine::Copy FakeAclMachine::Resolve(Device& device, const Copy& copy) {
  Require(copy.kind >= 1 && copy.kind <= 3, "a copy is to, from or on the device");
  const auto locate = [&](const void* address, bool on_host) -> void* {
    if (on_host) {
      Require(!device.memory.Contains(address), "a device address is given as a host address");
      return const_cast<void*>(address);
    }
    const absl::StatusOr<std::byte*> bytes =
        SimMemory::Access(device.memory).Translate(reinterpret_cast<uintptr_t>(address), copy.size);
    Require(bytes.ok(), bytes.status().message());
    return *bytes;
  };
  return {locate(copy.to, copy.kind == 2), locate(copy.from, copy.kind == 1), copy.size, copy.kind};
}

bool FakeAclMachine::IsPinned(const Device& device, const void* data, size_t size) {
  const auto after = device.pinned.upper_bound(data);
  return after != device.pinned.begin() && Contains(std::prev(after)->second, data, size);
}

bool FakeAclMachine::IsInUse(const Buffer& buffer) const {
  return std::ranges::any_of(live_streams, [&](const auto& entry) {
    return std::ranges::any_of(entry.second.tasks, [&](const Task& task) {
      return Contains(buffer, task.copy.to, 1) || Contains(buffer, task.copy.from, 1);
    });
  });
}

}  // namespace larder::ascend
