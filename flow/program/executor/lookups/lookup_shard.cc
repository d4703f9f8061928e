// Pooled results pass through the host, packed into one block. On the machine's device, the block
// is treated as a table, and an unpooled lookup, which preserves every bit, copies its rows to the
// outputs.

#include "flow/program/executor/lookups/lookup_shard.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <utility>

#include "base/status.h"
#include "device/tensor.h"

namespace larder::program {

LookupShard::LookupShard(const Machine& machine, const TableDevice& table_device,
                         std::vector<int> lookups)
    : machine_(machine),
      table_device_(table_device),
      lookups_(std::move(lookups)),
      received_(*machine.device->context),
      rows_(lookups_.size()) {}

template <typename Work>
absl::Status LookupShard::OnTableDevice(const Work& work) {
  if (table_device_.device == machine_.device) return work();
  absl::Status status = table_device_.device->context->MakeCurrent();
  if (status.ok()) status = work();
  status.Update(machine_.device->context->MakeCurrent());
  return Annotate(status, table_device_.device->context->properties().name);
}

absl::StatusOr<std::unique_ptr<LookupShard>> LookupShard::Create(const Machine& machine,
                                                                 const TableDevice& table_device,
                                                                 std::vector<int> lookups) {
  std::unique_ptr<LookupShard> shard(new LookupShard(machine, table_device, std::move(lookups)));
  LARDER_RETURN_IF_ERROR(shard->OnTableDevice([&]() -> absl::Status {
    LARDER_ASSIGN_OR_RETURN(shard->holder_, table_device.rows->NewHolder());
    if (table_device.device == machine.device) return absl::OkStatus();
    Context& context = *table_device.device->context;
    LARDER_ASSIGN_OR_RETURN(std::unique_ptr<Stream> stream, context.CreateStream());
    shard->peer_ = PeerState{std::move(stream),
                             Pooler(context, *table_device.device->row_kernels, machine.trace),
                             Arena(context), Arena(context, Arena::Side::kHost)};
    return absl::OkStatus();
  }));
  return shard;
}

LookupShard::~LookupShard() {
  table_device_.device->context->MakeCurrent().IgnoreError();
  peer_.reset();
  holder_.reset();
  machine_.device->context->MakeCurrent().IgnoreError();
}

absl::Span<const RowRequest> LookupShard::OwnRequests(absl::Span<const RowRequest> requests) {
  requests_.clear();
  for (const int lookup : lookups_) requests_.push_back(requests[lookup]);
  return requests_;
}

void LookupShard::Prefetch(absl::Span<const RowRequest> requests) {
  table_device_.rows->Prefetch(OwnRequests(requests));
}

absl::Status LookupShard::Hold(absl::Span<const RowRequest> requests, Stream& stream,
                               absl::Span<RowList> rows) {
  const Trace::Scope span(machine_.trace, "fetch", "Hold rows");
  if (peer_.has_value()) peer_->busy = true;
  Stream& own = peer_.has_value() ? *peer_->stream : stream;
  LARDER_RETURN_IF_ERROR(OnTableDevice([&] {
    LARDER_RETURN_IF_ERROR(holder_->Hold(OwnRequests(requests), own, absl::MakeSpan(rows_)));
    return machine_.trace == nullptr ? absl::OkStatus() : own.Synchronize();
  }));
  for (size_t i = 0; i < lookups_.size(); ++i) rows[lookups_[i]] = rows_[i];
  return absl::OkStatus();
}

// The block on the host ends with the positions 0, 1, 2..., which are the indices for that lookup.
absl::Status LookupShard::LayOutResults(absl::Span<const PoolTask> tasks) {
  Arena& pooled = peer_->pooled;
  const auto result_size = [](const PoolTask& task) {
    return task.width * static_cast<int64_t>(SizeOf(task.row_type.value_type()));
  };
  const auto claim = [&](const PoolTask& task) {
    return pooled.Claim(static_cast<size_t>(task.bag_count * result_size(task)));
  };
  int64_t most_bags = 0;
  pooled.Clear();
  for (const PoolTask& task : tasks) {
    LARDER_RETURN_IF_ERROR(
        ByteSizeOf(task.row_type.value_type(), {task.bag_count, task.width}).status());
    claim(task);
    most_bags = std::max(most_bags, task.bag_count);
  }
  const size_t results = pooled.used();
  for (Arena* arena : {&peer_->on_host, &received_}) {
    arena->Clear();
    arena->Claim(results + static_cast<size_t>(most_bags) * sizeof(int64_t));
  }
  LARDER_RETURN_IF_ERROR(received_.Provide());
  LARDER_RETURN_IF_ERROR(OnTableDevice([&] {
    LARDER_RETURN_IF_ERROR(pooled.Provide());
    return peer_->on_host.Provide();
  }));
  auto* positions = reinterpret_cast<int64_t*>(peer_->on_host.data() + results);
  std::iota(positions, positions + most_bags, 0);

  tasks_.clear();
  deliveries_.clear();
  pooled.Clear();
  for (PoolTask task : tasks) {
    const size_t offset = claim(task);
    deliveries_.push_back(
        {.rows = {.base = reinterpret_cast<uintptr_t>(received_.data() + offset),
                  .stride = result_size(task),
                  .indices = reinterpret_cast<const int64_t*>(received_.data() + results),
                  .count = task.bag_count},
         .row_type = task.row_type.value_type(),
         .width = task.width,
         .bag_count = task.bag_count,
         .output = task.output,
         .output_stride = task.output_stride});
    task.output = pooled.data() + offset;
    task.output_stride = task.width;
    tasks_.push_back(task);
  }
  return absl::OkStatus();
}

absl::Status LookupShard::StartPooling(absl::Span<const PoolTask> tasks) {
  LARDER_RETURN_IF_ERROR(LayOutResults(tasks));
  if (received_.used() == 0) return absl::OkStatus();
  return OnTableDevice([&] {
    Stream& stream = *peer_->stream;
    LARDER_RETURN_IF_ERROR(peer_->pooler.Upload(absl::MakeSpan(tasks_), stream));
    LARDER_RETURN_IF_ERROR(peer_->pooler.Pool(tasks_, stream));
    stream.Copy(CopyKind::kDeviceToHost, peer_->on_host.data(), peer_->pooled.data(),
                peer_->pooled.used());
    return absl::OkStatus();
  });
}

absl::Status LookupShard::Await() {
  if (!peer_.has_value() || !peer_->busy) return absl::OkStatus();
  return OnTableDevice([&] {
    peer_->busy = false;
    return peer_->stream->Synchronize();
  });
}

void LookupShard::Deliver(Stream& stream) {
  if (received_.used() == 0) return;
  stream.Copy(CopyKind::kHostToDevice, received_.data(), peer_->on_host.data(), received_.used());
  machine_.device->row_kernels->Pool(stream, deliveries_);
}

void LookupShard::Release() {
  if (!peer_.has_value()) return holder_->Release();
  table_device_.device->context->MakeCurrent().IgnoreError();
  // Only a run that has failed leaves work here.
  if (std::exchange(peer_->busy, false)) peer_->stream->Synchronize().IgnoreError();
  holder_->Release();
  machine_.device->context->MakeCurrent().IgnoreError();
}

}  // namespace larder::program
