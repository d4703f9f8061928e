// Implements Stream and Event for the simulated device. Work runs asynchronously, as on a real
// accelerator.

#ifndef LARDER_DEVICE_SIM_STREAM_H_
#define LARDER_DEVICE_SIM_STREAM_H_

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <thread>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "device/context.h"
#include "device/sim/control.h"
#include "device/sim/memory.h"
#include "device/sim/options.h"

namespace larder {

class SimEvent final : public Event {
 public:
  // One recording of the event. It becomes ready, with the stream's status, when the stream reaches
  // it. The future is not valid if the event was never recorded.
  using Point = std::shared_future<absl::Status>;

  bool IsReached() override;
  absl::Status Synchronize() override;

  Point point() const;
  void MoveTo(Point point);

 private:
  mutable std::mutex mutex_;
  Point point_;
};

// Does its work on a thread of its own.
class SimStream final : public Stream {
 public:
  // A queued kernel launch. It translates its operands' addresses, and runs a CPU kernel on
  // `host_stream`.
  using Launch = std::function<absl::Status(SimMemory::Access& access, Stream& host_stream)>;

  // `options` and `memory` must outlive the stream, and `options.control` must be set.
  static absl::StatusOr<std::unique_ptr<SimStream>> Start(const SimOptions& options,
                                                          const SimMemory& memory,
                                                          std::unique_ptr<Stream> host_stream);

  // `stream` must come from a simulated context.
  static SimStream& From(Stream& stream);

  ~SimStream() override;

  void Copy(CopyKind kind, void* to, const void* from, size_t size) override;
  void Record(Event& event) override;
  void Wait(Event& event) override;
  absl::Status Synchronize() override;

  void QueueLaunch(Launch launch);

 private:
  SimStream(const SimOptions& options, const SimMemory& memory,
            std::unique_ptr<Stream> host_stream);

  void Queue(std::function<void()> step);
  // Queues work that is skipped after a failure, and that the control counts as `call`.
  void QueueWork(SimCall call, std::function<absl::Status()> work);
  absl::Status CopyNow(CopyKind kind, std::byte* to, const std::byte* from, size_t size) const;
  void Work();

  const SimOptions& options_;
  const SimMemory& memory_;

  std::mutex mutex_;
  std::condition_variable queued_;
  std::deque<std::function<void()>> steps_;
  bool stopping_ = false;

  // Only `thread_` uses these two.
  const std::unique_ptr<Stream> host_stream_;
  absl::Status failure_;

  std::thread thread_;
};

}  // namespace larder

#endif  // LARDER_DEVICE_SIM_STREAM_H_
