#include "device/pooler.h"

#include <cstddef>
#include <cstdint>

#include "base/status.h"

namespace larder {

absl::Status Pooler::Upload(absl::Span<PoolTask> tasks, Stream& stream) {
  if (is_host_) return absl::OkStatus();
  const auto lay_out = [&](auto place) {
    uploads_.Clear();
    for (PoolTask& task : tasks) {
      if (task.bag_starts != nullptr) place(task.bag_starts, task.bag_count * sizeof(int64_t));
      if (task.weights != nullptr) place(task.weights, task.rows.count * sizeof(float));
    }
  };
  lay_out([&](const void*, size_t bytes) { uploads_.Claim(bytes); });
  LARDER_RETURN_IF_ERROR(uploads_.Provide());
  lay_out([&]<typename T>(const T*& operand, size_t bytes) {
    void* on_device = uploads_.data() + uploads_.Claim(bytes);
    if (bytes > 0) stream.Copy(CopyKind::kHostToDevice, on_device, operand, bytes);
    operand = static_cast<const T*>(on_device);
  });
  return absl::OkStatus();
}

absl::Status Pooler::Pool(absl::Span<const PoolTask> tasks, Stream& stream) const {
  if (tasks.empty()) return absl::OkStatus();
  const Trace::Scope span(trace_, "kernel", "Pool");
  kernels_->Pool(stream, tasks);
  return trace_ == nullptr ? absl::OkStatus() : stream.Synchronize();
}

}  // namespace larder
