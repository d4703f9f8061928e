// A fake of Ascend's libacl_rt.so, for tests without an NPU. It shares no declaration with the
// backend, and enforces the stricter rule wherever ACL's releases differ.

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "device/ascend/testing/machine.h"
#include "device/cpu/host_memory.h"

namespace larder::ascend {
namespace {

constexpr int kRepeatInitialize = 100002;
constexpr int kInvalidDeviceId = 107001;
constexpr int kOutOfMemory = 207001;

thread_local void* current_context = nullptr;
thread_local std::string recent_message;

// The state of one call into the fake. It holds the machine's lock, except while the call waits.
struct AclCall {
  explicit AclCall(const char* function) : function(function), fault(machine.Enter(function)) {
    Check(machine.initialized || std::string_view(function) == "aclInit", "aclInit comes first");
  }

  void Check(bool holds, const char* rule) const {
    if (!holds) Require(false, absl::StrCat(function, ": ", rule));
  }

  int Return(int code) const {
    if (code != 0)
      recent_message = absl::StrCat("EE", code, ": the double says no\n  in ", function, "\n");
    return code;
  }

  FakeAclMachine::Device& DeviceOf(void* context) const {
    auto* const device =
        std::ranges::find(machine.devices, context, &FakeAclMachine::Device::context);
    Check(context != nullptr && device != machine.devices.end(), "no current context");
    return *device;
  }
  FakeAclMachine::Device& Device() const { return DeviceOf(current_context); }

  template <typename T>
  T& Find(std::map<void*, T>& live, void* handle) const {
    const FakeAclMachine::Device& device = Device();
    const auto found = live.find(handle);
    Check(found != live.end(), "the handle was destroyed, or is of another kind");
    Check(found->second.device == &device, "the handle is of another context");
    return found->second;
  }
  FakeAclMachine::Stream& Stream(void* handle) const { return Find(machine.live_streams, handle); }
  FakeAclMachine::Event& Event(void* handle) const { return Find(machine.live_events, handle); }

  std::shared_ptr<bool> PointOf(void* event) const {
    Check(Event(event).reached != nullptr, "the event was never recorded");
    return Event(event).reached;
  }

  int Allocate(absl::StatusOr<Buffer> buffer, std::map<const void*, Buffer>& live,
               void** data) const {
    if (fault != 0 || !buffer.ok()) return Return(fault != 0 ? fault : kOutOfMemory);
    Check(buffer->size() > 0, "the size is zero");
    *data = buffer->data();
    live[*data] = *std::move(buffer);
    return 0;
  }

  int Free(std::map<const void*, Buffer>& live, void* data) const {
    Check(live.contains(data), "the memory is not allocated");
    Check(!machine.IsInUse(live.at(data)), "the memory is freed under queued work");
    live.erase(data);
    return Return(fault);
  }

  int Queue(FakeAclMachine::Stream& stream, FakeAclMachine::Task task) const {
    return Return(fault != 0 ? fault : machine.Queue(stream, std::move(task)));
  }

  FakeAclMachine& machine = FakeAclMachine::Get();
  FakeAclMachine::Lock lock{machine.mutex};
  const char* const function;
  const int fault;
};

[[gnu::destructor]] void CheckAtExit() {
  Require(FakeAclMachine::Get().device_holds() == 0, "a leak: a device is still set at exit");
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

FakeAclControl* LarderFakeAclControl() { return &FakeAclMachine::Get(); }

const char* aclGetRecentErrMsg() {
  thread_local std::string given;
  given = std::exchange(recent_message, "");
  return given.empty() ? nullptr : given.c_str();
}

int aclInit(const char* /*config_path*/) {
  const AclCall call(__func__);
  if (call.fault != 0) return call.Return(call.fault);
  return call.Return(std::exchange(call.machine.initialized, true) ? kRepeatInitialize : 0);
}

int aclrtGetDeviceCount(uint32_t* count) {
  const AclCall call(__func__);
  if (call.fault == 0) *count = call.machine.devices.size();
  return call.Return(call.fault);
}

int aclrtSetDevice(int32_t id) {
  const AclCall call(__func__);
  if (call.fault != 0) return call.Return(call.fault);
  if (id < 0 || id >= std::ssize(call.machine.devices)) return call.Return(kInvalidDeviceId);
  FakeAclMachine::Device& device = call.machine.devices[id];
  if (device.holds++ == 0) device.context = call.machine.NewHandle();
  current_context = device.context;
  return 0;
}

int aclrtResetDevice(int32_t id) {
  const AclCall call(__func__);
  FakeAclMachine::Device& device = call.machine.devices.at(id);
  call.Check(device.holds > 0, "the device is not set");
  current_context = nullptr;
  if (--device.holds > 0) return call.Return(call.fault);
  const auto is_ours = [&](const auto& entry) { return entry.second.device == &device; };
  call.Check(device.allocations.empty() && device.pinned.empty(), "a leak of memory");
  call.Check(std::ranges::none_of(call.machine.live_streams, is_ours), "a leak of a stream");
  call.Check(std::ranges::none_of(call.machine.live_events, is_ours), "a leak of an event");
  device.context = nullptr;
  device.stops_on_failure = false;
  device.failure = 0;
  return call.Return(call.fault);
}

int aclrtGetCurrentContext(void** context) {
  const AclCall call(__func__);
  if (call.fault == 0) *context = call.Device().context;
  return call.Return(call.fault);
}

int aclrtSetCurrentContext(void* context) {
  const AclCall call(__func__);
  if (call.fault == 0) current_context = call.DeviceOf(context).context;
  return call.Return(call.fault);
}

int aclrtCreateStreamWithConfig(void** stream, uint32_t priority, uint32_t flags) {
  const AclCall call(__func__);
  call.Check(priority == 0, "the priority is reserved");
  if (call.fault == 0) *stream = call.machine.StartStream(call.Device(), flags);
  return call.Return(call.fault);
}

int aclrtSetStreamFailureMode(void* handle, uint64_t mode) {
  const AclCall call(__func__);
  FakeAclMachine::Stream& stream = call.Stream(handle);
  if (call.fault != 0) return call.Return(call.fault);
  call.Check(!std::exchange(stream.has_failure_mode, true), "the mode is set twice");
  stream.settings.failure_mode = mode;
  stream.device->stops_on_failure |= mode == 1;
  return 0;
}

int aclrtSynchronizeStream(void* handle) {
  AclCall call(__func__);
  FakeAclMachine::Stream& stream = call.Stream(handle);
  call.machine.changed.wait(call.lock, [&] { return stream.tasks.empty(); });
  return call.Return(
      std::max({call.fault, stream.device->failure, std::exchange(stream.failure, 0)}));
}

int aclrtDestroyStream(void* handle) {
  AclCall call(__func__);
  call.Check(call.Stream(handle).tasks.empty(), "the stream has queued work");
  call.machine.EndStream(call.lock, handle);
  return call.Return(call.fault);
}

int aclrtMalloc(void** data, size_t size, int policy) {
  const AclCall call(__func__);
  call.Check(policy >= 0 && policy <= 5, "there is no such policy");
  return call.Allocate(call.Device().memory.Allocate(size), call.Device().allocations, data);
}

int aclrtFree(void* data) {
  const AclCall call(__func__);
  return call.Free(call.Device().allocations, data);
}

int aclrtMallocHost(void** data, size_t size) {
  const AclCall call(__func__);
  return call.Allocate(AllocateHostMemory(size), call.Device().pinned, data);
}

int aclrtFreeHost(void* data) {
  const AclCall call(__func__);
  return call.Free(call.Device().pinned, data);
}

int aclrtMemcpy(void* to, size_t room, const void* from, size_t size, int kind) {
  const AclCall call(__func__);
  call.Check(size > 0 && size <= room, "the size is zero or too large");
  const FakeAclMachine::Copy real = FakeAclMachine::Resolve(call.Device(), {to, from, size, kind});
  const int code = std::max(call.fault, call.Device().failure);
  if (code == 0) std::memcpy(real.to, real.from, size);
  return call.Return(code);
}

int aclrtMemcpyAsync(void* to, size_t room, const void* from, size_t size, int kind, void* stream) {
  const AclCall call(__func__);
  call.Check(size > 0 && size <= room, "the size is zero or too large");
  call.Check((reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from)) % 64 == 0,
             "an address is misaligned");
  FakeAclMachine::Resolve(call.Device(), {to, from, size, kind});
  call.Check(kind == 3 || FakeAclMachine::IsPinned(call.Device(), kind == 1 ? from : to, size),
             "the host's memory is not pinned, or was freed");
  return call.Queue(call.Stream(stream), {.copy = {to, from, size, kind}});
}

int aclrtGetMemInfo(int attribute, size_t* free, size_t* total) {
  const AclCall call(__func__);
  call.Check(attribute >= 0 && attribute <= 5, "there is no such kind of memory");
  if (call.fault != 0) return call.Return(call.fault);
  *free = call.Device().memory.available();
  *total = FakeAclMachine::kMemory;
  return 0;
}

int aclrtCreateEvent(void** event) {
  const AclCall call(__func__);
  if (call.fault != 0) return call.Return(call.fault);
  *event = call.machine.NewHandle();
  call.machine.live_events[*event] = {&call.Device()};
  return 0;
}

int aclrtRecordEvent(void* event, void* stream) {
  const AclCall call(__func__);
  call.Check(call.Event(event).reached == nullptr, "the event is recorded twice");
  const auto reached = std::make_shared<bool>(false);
  const int code = call.Queue(call.Stream(stream), {.reached = reached});
  if (code == 0) call.Event(event).reached = reached;
  return code;
}

int aclrtStreamWaitEvent(void* stream, void* event) {
  const AclCall call(__func__);
  return call.Queue(call.Stream(stream), {.awaited = call.PointOf(event)});
}

int aclrtSynchronizeEvent(void* event) {
  AclCall call(__func__);
  call.machine.changed.wait(call.lock, [reached = call.PointOf(event)] { return *reached; });
  return call.Return(std::max(call.fault, call.Device().failure));
}

int aclrtQueryEventStatus(void* event, int* status) {
  const AclCall call(__func__);
  if (call.fault == 0) *status = *call.PointOf(event) ? 1 : 0;
  return call.Return(call.fault);
}

int aclrtDestroyEvent(void* event) {
  const AclCall call(__func__);
  call.Event(event);
  call.machine.live_events.erase(event);
  return call.Return(call.fault);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace larder::ascend
