#include "ps/host_pooler.h"

#include <utility>

#include "base/status.h"
#include "device/arena.h"
#include "device/cpu/context.h"
#include "device/cpu/rows/row_kernels.h"
#include "device/pooler.h"

namespace larder::ps {

class HostPooler::Session {
 public:
  explicit Session(RowCache& cache)
      : cache_(cache),
        pooler_(cache.context(), cache.kernels(), /*trace=*/nullptr),
        results_(cache.context()) {}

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
    LARDER_ASSIGN_OR_RETURN(const Lease lease, cache_.Acquire({job.lookup}, *stream_, workspace_));
    task.rows = lease.rows(0);
    absl::Status status = absl::OkStatus();
    if (!rows.empty()) {
      status = cache_.kernels().computes_on_rows() ? PoolOnDevice(task, rows) : PoolWithCpu(task);
    }
    // Queued work may read the rows, so it must end before the lease does, even after a failure.
    status.Update(stream_->Synchronize());
    return status;
  }

 private:
  // Queues the pooling, and the copy of its results to `rows`.
  absl::Status PoolOnDevice(PoolTask task, absl::Span<float> rows) {
    if (cache_.context().properties().is_host) return pooler_.Pool({task}, *stream_);
    const size_t bytes = rows.size() * sizeof(float);
    results_.Clear();
    results_.Claim(bytes);
    LARDER_RETURN_IF_ERROR(results_.Provide());
    task.output = results_.data();
    LARDER_RETURN_IF_ERROR(pooler_.Upload({&task, 1}, *stream_));
    LARDER_RETURN_IF_ERROR(pooler_.Pool({task}, *stream_));
    stream_->Copy(CopyKind::kDeviceToHost, rows.data(), task.output, bytes);
    return absl::OkStatus();
  }

  // For a device that only holds rows, whose lease brings them to host memory.
  absl::Status PoolWithCpu(const PoolTask& task) {
    if (cpu_ == nullptr) {
      cpu_ = MakeCpuContext();
      cpu_kernels_ = MakeCpuRowKernels(cache_.pool());
    }
    LARDER_RETURN_IF_ERROR(stream_->Synchronize());
    cpu_kernels_->Pool(cpu_->default_stream(), {task});
    return cpu_->default_stream().Synchronize();
  }

  RowCache& cache_;
  Pooler pooler_;
  Arena results_;
  Workspace workspace_;
  std::unique_ptr<Stream> stream_;
  std::unique_ptr<Context> cpu_;
  std::unique_ptr<RowKernels> cpu_kernels_;
};

HostPooler::HostPooler(RowCache& cache) : cache_(cache) {}

HostPooler::~HostPooler() = default;

absl::Status HostPooler::Pool(const Job& job, absl::Span<float> rows) {
  std::unique_ptr<Session> session = sessions_.Take();
  if (session == nullptr) session = std::make_unique<Session>(cache_);
  const absl::Status status = session->Pool(job, rows);
  sessions_.GiveBack(std::move(session));
  return status;
}

}  // namespace larder::ps
