// The interface to one open device. A Context allocates memory, and creates the streams and events
// that order work on the device, much as in CUDA. Each backend implements these classes.

#ifndef LARDER_DEVICE_CONTEXT_H_
#define LARDER_DEVICE_CONTEXT_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace larder {

// Owns one allocation, on a device or on the host. It must not outlive its context, and work that
// uses it must have ended before it is destroyed.
class Buffer {
 public:
  using Release = std::function<void(std::byte*)>;

  Buffer() = default;
  Buffer(std::byte* data, size_t size, Release release)
      : data_(data, std::move(release)), size_(size) {}

  // Host code may do arithmetic on a device address, but never read or write through it.
  std::byte* data() const { return data_.get(); }
  size_t size() const { return data_ == nullptr ? 0 : size_; }

 private:
  std::unique_ptr<std::byte, Release> data_;
  size_t size_ = 0;
};

// Marks a point in a stream's work. An event that was never recorded counts as reached.
// Thread-safe.
class Event {
 public:
  virtual ~Event() = default;

  virtual bool IsReached() = 0;

  // Blocks until the point is reached. Returns the stream's failure, if it had failed by then.
  virtual absl::Status Synchronize() = 0;
};

enum class CopyKind : uint8_t { kHostToDevice, kDeviceToHost, kDeviceToDevice };

// A queue of work that runs in order, perhaps after the call that queued it has returned. Memory
// that work uses must stay valid until the work has ended. After a failure the stream skips all its
// work until Synchronize() has reported that failure. One thread may use a stream at a time.
// Destruction waits for queued work.
class Stream {
 public:
  virtual ~Stream() = default;

  // The ranges must not overlap.
  virtual void Copy(CopyKind kind, void* to, const void* from, size_t size) = 0;

  // Makes `event` mark the end of the work queued so far. The event must be of the same context.
  virtual void Record(Event& event) = 0;

  // Makes later work wait until the point that `event` marks now is reached. A failure before that
  // point becomes this stream's failure too.
  virtual void Wait(Event& event) = 0;

  // Blocks until all queued work has ended, and returns the first failure since the last call.
  virtual absl::Status Synchronize() = 0;
};

struct DeviceProperties {
  // As the user names it: "cpu", "sim:0".
  std::string name;
  // Whether device addresses are host addresses and work has ended when the call that queued it
  // returns, so that neither copies nor waits are needed.
  bool is_host = false;
  // Every allocation's address is a multiple of this. A power of two, and at least 64.
  size_t alignment = 64;
  // The address of each row in the row cache must be a multiple of this. A power of two.
  size_t slot_alignment = 1;
};

// Thread-safe. Callers own the buffers, streams, events and kernels that they create, and must
// destroy them before the context. The context's destructor waits for the default stream and then
// releases the device.
class Context {
 public:
  virtual ~Context() = default;

  virtual const DeviceProperties& properties() const = 0;

  // Binds the device to the calling thread. Every thread must call this before it uses the context,
  // and again after it has used another context. Cheap.
  virtual absl::Status MakeCurrent() = 0;

  // Owned by the context.
  virtual Stream& default_stream() = 0;

  virtual absl::StatusOr<std::unique_ptr<Stream>> CreateStream() = 0;
  virtual absl::StatusOr<std::unique_ptr<Event>> CreateEvent() = 0;

  // Uninitialised device memory, or ResourceExhausted. A size of zero is valid.
  virtual absl::StatusOr<Buffer> Allocate(size_t size) = 0;

  // Allocates host memory for fast copies to and from the device. It is pinned if the device
  // benefits from that.
  virtual absl::StatusOr<Buffer> AllocateHost(size_t size) = 0;

  // How much device memory could be allocated now.
  virtual absl::StatusOr<size_t> AvailableMemory() = 0;

  // How many synchronisations have reported numeric overflow, which fails no stream.
  virtual int64_t overflow_warnings() const { return 0; }
};

}  // namespace larder

#endif  // LARDER_DEVICE_CONTEXT_H_
