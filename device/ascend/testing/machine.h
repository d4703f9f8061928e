// The state behind the fake ACL library: two simulated devices with their memory, streams and
// events.

#ifndef LARDER_DEVICE_ASCEND_TESTING_MACHINE_H_
#define LARDER_DEVICE_ASCEND_TESTING_MACHINE_H_

#include <array>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "device/ascend/testing/control.h"
#include "device/context.h"
#include "device/sim/memory.h"

namespace larder::ascend {

// Unless `holds`, says which rule is broken and aborts, so that no test can overlook it.
void Require(bool holds, std::string_view rule);

// Handles are numbers that are never reused. The methods of FakeAclControl lock `mutex` themselves;
// all other methods must be called with `mutex` held.
class FakeAclMachine final : public FakeAclControl {
 public:
  static constexpr size_t kMemory = size_t{4} << 30;
  using Lock = std::unique_lock<std::mutex>;

  struct Device {
    int holds = 0;
    void* context = nullptr;
    bool stops_on_failure = false;
    int failure = 0;  // The error code that stopped the device, or 0.
    SimMemory memory{kMemory};
    std::map<const void*, Buffer> allocations;
    std::map<const void*, Buffer> pinned;
  };

  struct Copy {
    void* to = nullptr;
    const void* from = nullptr;
    size_t size = 0;
    int kind = 0;
  };

  // One queued step of a stream: a wait for an event, a copy, or the recording of an event.
  struct Task {
    std::shared_ptr<bool> awaited;
    Copy copy;
    std::shared_ptr<bool> reached;
  };

  struct Stream {
    Device* device = nullptr;
    StreamSettings settings;
    bool has_failure_mode = false;
    int failure = 0;  // An error code that the next synchronisation reports, or 0.
    std::deque<Task> tasks;
    bool ending = false;
    std::thread thread;
  };

  struct Event {
    Device* device = nullptr;
    std::shared_ptr<bool> reached;  // Null until it is recorded.
  };

  static FakeAclMachine& Get();

  void FailAfter(const std::string& function, int64_t successes, int code) override;
  bool CancelFailure() override;
  void HoldCopies(bool hold) override;
  int64_t count(const std::string& function) const override;
  std::vector<std::string> functions() const override;
  std::vector<StreamSettings> streams() const override;
  int device_holds() const override;

  // Counts a call, and returns the code that it is to fail with, or 0.
  int Enter(const std::string& function);
  void* NewHandle();

  void* StartStream(Device& device, uint32_t flags);
  void EndStream(Lock& lock, void* handle);
  // Queues `task` and returns 0. If the device has stopped, queues nothing and returns its error
  // code.
  int Queue(Stream& stream, Task task);

  // Checks the addresses, and returns the copy with its device addresses translated to host memory.
  static Copy Resolve(Device& device, const Copy& copy);
  static bool IsPinned(const Device& device, const void* data, size_t size);
  bool IsInUse(const Buffer& buffer) const;

  mutable std::mutex mutex;
  std::condition_variable changed;
  bool initialized = false;
  std::array<Device, 2> devices;
  std::map<void*, Stream> live_streams;
  std::map<void*, Event> live_events;

 private:
  void Work(Stream& stream);

  std::map<std::string, int64_t> counts_;
  std::string failing_;
  int64_t successes_left_ = 0;
  int failure_code_ = 0;
  bool copies_held_ = false;
  uintptr_t handles_ = 0;
};

}  // namespace larder::ascend

#endif  // LARDER_DEVICE_ASCEND_TESTING_MACHINE_H_
