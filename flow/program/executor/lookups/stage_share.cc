// Pooled results pass through the host, end to end in one block. On the machine's device they are
// rows like any others, so a plain gather, which keeps every bit, spreads them over the outputs.

#include "flow/program/executor/lookups/stage_share.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <utility>

#include "base/status.h"
#include "device/tensor.h"

namespace larder::program {

StageShare::StageShare(const Machine& machine, const Keeper& keeper, std::vector<int> lookups)
    : machine_(machine),
      keeper_(keeper),
      lookups_(std::move(lookups)),
      landed_(*machine.device->context),
      rows_(lookups_.size()) {}

template <typename Work>
absl::Status StageShare::Visit(const Work& work) {
  if (keeper_.device == machine_.device) return work();
  absl::Status status = keeper_.device->context->MakeCurrent();
  if (status.ok()) status = work();
  status.Update(machine_.device->context->MakeCurrent());
  return Annotate(status, keeper_.device->context->properties().name);
}

absl::StatusOr<std::unique_ptr<StageShare>> StageShare::Create(const Machine& machine,
                                                               const Keeper& keeper,
                                                               std::vector<int> lookups) {
  std::unique_ptr<StageShare> share(new StageShare(machine, keeper, std::move(lookups)));
  LARDER_RETURN_IF_ERROR(share->Visit([&]() -> absl::Status {
    LARDER_ASSIGN_OR_RETURN(share->holder_, keeper.rows->NewHolder());
    if (keeper.device == machine.device) return absl::OkStatus();
    Context& context = *keeper.device->context;
    LARDER_ASSIGN_OR_RETURN(std::unique_ptr<Stream> stream, context.CreateStream());
    share->away_ =
        Away{std::move(stream), Pooler(context, *keeper.device->row_kernels, machine.trace),
             Arena(context), Arena(context, Arena::Side::kHost)};
    return absl::OkStatus();
  }));
  return share;
}

StageShare::~StageShare() {
  keeper_.device->context->MakeCurrent().IgnoreError();
  away_.reset();
  holder_.reset();
  machine_.device->context->MakeCurrent().IgnoreError();
}

absl::Span<const RowRequest> StageShare::OwnRequests(absl::Span<const RowRequest> requests) {
  requests_.clear();
  for (const int lookup : lookups_) requests_.push_back(requests[lookup]);
  return requests_;
}

void StageShare::Prefetch(absl::Span<const RowRequest> requests) {
  keeper_.rows->Prefetch(OwnRequests(requests));
}

absl::Status StageShare::Hold(absl::Span<const RowRequest> requests, Stream& stream,
                              absl::Span<RowList> rows) {
  const Trace::Scope span(machine_.trace, "fetch", "Hold rows");
  if (away_.has_value()) away_->busy = true;
  Stream& own = away_.has_value() ? *away_->stream : stream;
  LARDER_RETURN_IF_ERROR(Visit([&] {
    LARDER_RETURN_IF_ERROR(holder_->Hold(OwnRequests(requests), own, absl::MakeSpan(rows_)));
    return machine_.trace == nullptr ? absl::OkStatus() : own.Synchronize();
  }));
  for (size_t i = 0; i < lookups_.size(); ++i) rows[lookups_[i]] = rows_[i];
  return absl::OkStatus();
}

// The block on the host ends with the positions 0, 1, 2... that the gather takes.
absl::Status StageShare::LayOutResults(absl::Span<const PoolTask> tasks) {
  Arena& pooled = away_->pooled;
  const auto claim = [&](const PoolTask& task) {
    return pooled.Claim(static_cast<size_t>(task.bag_count * task.width) * sizeof(float));
  };
  int64_t most_bags = 0;
  pooled.Clear();
  for (const PoolTask& task : tasks) {
    LARDER_RETURN_IF_ERROR(ByteSizeOf(DType::kFloat32, {task.bag_count, task.width}).status());
    claim(task);
    most_bags = std::max(most_bags, task.bag_count);
  }
  const size_t results = pooled.used();
  for (Arena* arena : {&away_->on_host, &landed_}) {
    arena->Clear();
    arena->Claim(results + static_cast<size_t>(most_bags) * sizeof(int64_t));
  }
  LARDER_RETURN_IF_ERROR(landed_.Provide());
  LARDER_RETURN_IF_ERROR(Visit([&] {
    LARDER_RETURN_IF_ERROR(pooled.Provide());
    return away_->on_host.Provide();
  }));
  auto* positions = reinterpret_cast<int64_t*>(away_->on_host.data() + results);
  std::iota(positions, positions + most_bags, 0);

  tasks_.clear();
  deliveries_.clear();
  pooled.Clear();
  for (PoolTask task : tasks) {
    const size_t offset = claim(task);
    deliveries_.push_back(
        {.rows = {.base = reinterpret_cast<uintptr_t>(landed_.data() + offset),
                  .stride = task.width * int64_t{sizeof(float)},
                  .indices = reinterpret_cast<const int64_t*>(landed_.data() + results),
                  .count = task.bag_count},
         .width = task.width,
         .bag_count = task.bag_count,
         .output = task.output,
         .output_stride = task.output_stride});
    task.output = reinterpret_cast<float*>(pooled.data() + offset);
    task.output_stride = task.width;
    tasks_.push_back(task);
  }
  return absl::OkStatus();
}

absl::Status StageShare::StartPooling(absl::Span<const PoolTask> tasks) {
  LARDER_RETURN_IF_ERROR(LayOutResults(tasks));
  if (landed_.used() == 0) return absl::OkStatus();
  return Visit([&] {
    Stream& stream = *away_->stream;
    LARDER_RETURN_IF_ERROR(away_->pooler.Upload(absl::MakeSpan(tasks_), stream));
    LARDER_RETURN_IF_ERROR(away_->pooler.Pool(tasks_, stream));
    stream.Copy(CopyKind::kDeviceToHost, away_->on_host.data(), away_->pooled.data(),
                away_->pooled.used());
    return absl::OkStatus();
  });
}

absl::Status StageShare::Await() {
  if (!away_.has_value() || !away_->busy) return absl::OkStatus();
  return Visit([&] {
    away_->busy = false;
    return away_->stream->Synchronize();
  });
}

void StageShare::Deliver(Stream& stream) {
  if (landed_.used() == 0) return;
  stream.Copy(CopyKind::kHostToDevice, landed_.data(), away_->on_host.data(), landed_.used());
  machine_.device->row_kernels->Pool(stream, deliveries_);
}

void StageShare::Release() {
  if (!away_.has_value()) return holder_->Release();
  keeper_.device->context->MakeCurrent().IgnoreError();
  // Only a run that has failed leaves work here.
  if (std::exchange(away_->busy, false)) away_->stream->Synchronize().IgnoreError();
  holder_->Release();
  machine_.device->context->MakeCurrent().IgnoreError();
}

}  // namespace larder::program
