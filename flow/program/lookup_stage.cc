#include "flow/program/lookup_stage.h"

#include <algorithm>
#include <utility>

#include "base/status.h"

namespace larder::program {
namespace {

// Fewer ids than this are checked sooner than another thread could start on them.
constexpr int64_t kIdsWorthSharing = 16384;

// Narrows a task to the bags [begin, end).
void KeepBags(int64_t begin, int64_t end, PoolTask& task) {
  if (task.bag_starts != nullptr) {
    if (end < task.bag_count) task.rows.count = task.bag_starts[end];
    task.bag_starts += begin;
  } else {
    const int64_t bag_size = task.rows.count / task.bag_count;
    task.rows.indices += begin * bag_size;
    task.rows.count = (end - begin) * bag_size;
    if (task.weights != nullptr) task.weights += begin * bag_size;
  }
  task.bag_count = end - begin;
}

}  // namespace

LookupStage::LookupStage(const Program& program, const Lookups& lookups, const Machine& machine,
                         std::unique_ptr<RowHolder> holder)
    : lookups_(&lookups),
      machine_(&machine),
      holder_(std::move(holder)),
      uploads_(*machine.device->context),
      statuses_(lookups.lookups_size()),
      rows_(lookups.lookups_size()) {
  for (const Lookup& lookup : lookups.lookups()) {
    const auto table = static_cast<int>(lookup.table());
    checked_.emplace_back(lookup, program.tables(table));
    requests_.push_back({.table = table});
  }
}

bool LookupStage::IsHeavy(const Frame& frame) const {
  constexpr int64_t kLongBag = 8;
  constexpr int64_t kManyIds = 8192;
  const auto is_heavy = [&](const Lookup& lookup) {
    const int64_t ids = frame.size(lookup.ids().shape(0));
    return ids >= kManyIds && ids / kLongBag >= frame.size(lookup.output().shape(0));
  };
  return 2 * std::ranges::count_if(lookups_->lookups(), is_heavy) > lookups_->lookups_size();
}

absl::Status LookupStage::Check(const Frame& frame, int64_t first_row) {
  const Trace::Scope span(machine_->trace, "kernel", "Check ids");
  int64_t ids = 0;
  for (const Lookup& lookup : lookups_->lookups()) {
    ids += std::clamp<int64_t>(frame.size(lookup.ids().shape(0)), 0, kIdsWorthSharing);
  }
  const int64_t count = std::ssize(checked_);
  machine_->pool->ParallelForRanges(count, ids < kIdsWorthSharing ? count : 1,
                                    [&](int64_t begin, int64_t end) {
                                      for (int64_t i = begin; i < end; ++i)
                                        statuses_[i] = checked_[i].Check(frame, first_row);
                                    });
  for (int64_t i = 0; i < count; ++i) {
    LARDER_RETURN_IF_ERROR(statuses_[i]);
    requests_[i].ids = checked_[i].ids();
    requests_[i].may_skip_rows = checked_[i].may_skip_rows();
  }
  return absl::OkStatus();
}

absl::Status LookupStage::Launch(const Frame& frame, const std::vector<bool>& postponed,
                                 Stream& stream) {
  {
    const Trace::Scope span(machine_->trace, "fetch", "Hold rows");
    LARDER_RETURN_IF_ERROR(holder_->Hold(requests_, stream, absl::MakeSpan(rows_)));
    if (machine_->trace != nullptr) LARDER_RETURN_IF_ERROR(stream.Synchronize());
  }
  tasks_.clear();
  for (size_t i = 0; i < checked_.size(); ++i) {
    if (!postponed.empty() && postponed[i]) continue;
    PoolTask& task = tasks_.emplace_back(checked_[i].task());
    task.rows = rows_[i];
    LARDER_RETURN_IF_ERROR(checked_[i].SetOutput(frame, task));
  }
  if (!machine_->device->context->properties().is_host)
    LARDER_RETURN_IF_ERROR(UploadOperands(stream));
  return Pool(tasks_, stream);
}

absl::Status LookupStage::PoolTile(const Frame& frame, const RowRange& tile,
                                   const std::vector<bool>& postponed, std::vector<PoolTask>& tasks,
                                   Stream& stream) const {
  tasks.clear();
  for (size_t i = 0; i < checked_.size(); ++i) {
    if (!postponed[i]) continue;
    PoolTask& task = tasks.emplace_back(checked_[i].task());
    task.rows = rows_[i];
    const int64_t bags_per_row = task.bag_count / tile.total;
    if (bags_per_row > 0) KeepBags(tile.begin * bags_per_row, tile.end * bags_per_row, task);
    LARDER_RETURN_IF_ERROR(checked_[i].SetOutput(frame, task));
  }
  return Pool(tasks, stream);
}

absl::Status LookupStage::Pool(absl::Span<const PoolTask> tasks, Stream& stream) const {
  if (tasks.empty()) return absl::OkStatus();
  const Trace::Scope span(machine_->trace, "kernel", "Pool");
  machine_->device->row_kernels->Pool(stream, tasks);
  return machine_->trace == nullptr ? absl::OkStatus() : stream.Synchronize();
}

absl::Status LookupStage::UploadOperands(Stream& stream) {
  const auto lay_out = [&](auto place) {
    uploads_.Clear();
    for (PoolTask& task : tasks_) {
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

}  // namespace larder::program
