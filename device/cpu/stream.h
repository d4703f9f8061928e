// Implements Stream and Event for the CPU. Work runs synchronously, so these classes only have to
// keep track of failures.

#ifndef LARDER_DEVICE_CPU_STREAM_H_
#define LARDER_DEVICE_CPU_STREAM_H_

#include <cstddef>
#include <mutex>

#include "absl/status/status.h"
#include "device/context.h"

namespace larder {

class CpuEvent final : public Event {
 public:
  bool IsReached() override { return true; }
  absl::Status Synchronize() override;

  void Set(absl::Status failure);

 private:
  std::mutex mutex_;
  absl::Status failure_;
};

// Does each piece of work at once, on the thread that queues it.
class CpuStream final : public Stream {
 public:
  // `stream` must come from a CPU context.
  static CpuStream& From(Stream& stream) { return static_cast<CpuStream&>(stream); }

  void Copy(CopyKind kind, void* to, const void* from, size_t size) override;
  void Record(Event& event) override;
  void Wait(Event& event) override;
  absl::Status Synchronize() override;

  // While this is true, kernels must skip their work.
  bool failed() const { return !failure_.ok(); }
  void Report(const absl::Status& outcome) { failure_.Update(outcome); }

 private:
  absl::Status failure_;
};

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_STREAM_H_
