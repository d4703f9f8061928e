#include "ps/host_pooler.h"

#include <utility>

#include "base/status.h"
#include "device/cpu/context.h"
#include "device/cpu/rows/row_kernels.h"
#include "ps/internal/memory.h"

namespace larder::ps {

class HostPooler::Session {
 public:
  explicit Session(RowCache& cache)
      : cache_(cache), scratch_({&cache.context(), &cache.kernels()}) {}

  absl::Status Pool(const Job& job, absl::Span<float> rows) {
    LARDER_RETURN_IF_ERROR(cache_.context().MakeCurrent());
    if (stream_ == nullptr) {
      LARDER_ASSIGN_OR_RETURN(stream_, cache_.context().CreateStream());
    }
    const TableSchema& schema = job.lookup.table->schema();
    PoolTask task{.row_type = schema.type,
                  .width = schema.width,
                  .bag_starts = job.starts.empty() ? nullptr : job.starts.data(),
                  .bag_count = std::ssize(job.starts.empty() ? job.lookup.ids : job.starts),
                  .pooling = job.pooling,
                  .weights = job.weights.empty() ? nullptr : job.weights.data(),
                  .output = rows.data(),
                  .output_stride = schema.width};
    if (!cache_.kernels().computes_on_rows()) return PoolWithCpu(job.lookup, task);
    const bool on_host = cache_.context().properties().is_host;
    std::byte* space = nullptr;
    if (!on_host) {
      LARDER_ASSIGN_OR_RETURN(space,
                              scratch_.Reserve(job.starts.size() * sizeof(int64_t) +
                                               (job.weights.size() + rows.size()) * sizeof(float)));
    }
    // Nothing may fail between here and the wait, which must come before the lease ends.
    LARDER_ASSIGN_OR_RETURN(const Lease lease, cache_.Acquire({job.lookup}, *stream_, workspace_));
    task.rows = lease.rows(0);
    if (!on_host) {
      task.bag_starts = Upload(job.starts, space);
      task.weights = Upload(job.weights, space);
      task.output = reinterpret_cast<float*>(space);
    }
    if (!rows.empty()) {
      cache_.kernels().Pool(*stream_, {task});
      if (!on_host)
        stream_->Copy(CopyKind::kDeviceToHost, rows.data(), task.output,
                      rows.size() * sizeof(float));
    }
    return stream_->Synchronize();
  }

 private:
  absl::Status PoolWithCpu(const Lookup& lookup, PoolTask task) {
    if (cpu_ == nullptr) {
      cpu_ = MakeCpuContext();
      cpu_kernels_ = MakeCpuRowKernels(cache_.pool());
    }
    LARDER_ASSIGN_OR_RETURN(const Lease lease, cache_.Acquire({lookup}, *stream_, workspace_));
    LARDER_RETURN_IF_ERROR(stream_->Synchronize());
    task.rows = lease.rows(0);
    cpu_kernels_->Pool(cpu_->default_stream(), {task});
    return cpu_->default_stream().Synchronize();
  }

  // Copies `values` to the front of `space`, which moves past them. Null if there are none.
  template <typename T>
  const T* Upload(absl::Span<const T> values, std::byte*& space) {
    if (values.empty()) return nullptr;
    const size_t size = values.size() * sizeof(T);
    stream_->Copy(CopyKind::kHostToDevice, space, values.data(), size);
    return reinterpret_cast<const T*>(std::exchange(space, space + size));
  }

  RowCache& cache_;
  Scratch scratch_;
  Workspace workspace_;
  std::unique_ptr<Stream> stream_;
  std::unique_ptr<Context> cpu_;
  std::unique_ptr<RowKernels> cpu_kernels_;
};

HostPooler::HostPooler(RowCache& cache) : cache_(cache) {}

HostPooler::~HostPooler() = default;

absl::Status HostPooler::Pool(const Job& job, absl::Span<float> rows) {
  std::unique_lock lock(mutex_);
  if (idle_.empty()) idle_.push_back(std::make_unique<Session>(cache_));
  std::unique_ptr<Session> session = std::move(idle_.back());
  idle_.pop_back();
  lock.unlock();
  const absl::Status status = session->Pool(job, rows);
  lock.lock();
  idle_.push_back(std::move(session));
  return status;
}

}  // namespace larder::ps
