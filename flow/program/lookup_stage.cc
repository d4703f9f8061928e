#include "flow/program/lookup_stage.h"

#include <algorithm>
#include <utility>

#include "base/status.h"

namespace larder::program {
namespace {

// Fewer ids than this are checked sooner than another thread could start on them.
constexpr int64_t kIdsWorthSharing = 16384;

}  // namespace

LookupStage::LookupStage(const Program& program, const Lookups& lookups, const Device& device,
                         std::unique_ptr<RowHolder> holder)
    : lookups_(&lookups),
      device_(&device),
      holder_(std::move(holder)),
      uploads_(*device.context),
      statuses_(lookups.lookups_size()),
      rows_(lookups.lookups_size()),
      tasks_(lookups.lookups_size()) {
  for (const Lookup& lookup : lookups.lookups()) {
    const auto table = static_cast<int>(lookup.table());
    checked_.emplace_back(lookup, program.tables(table));
    requests_.push_back({.table = table});
  }
}

absl::Status LookupStage::Check(const Frame& frame, int64_t first_row, ThreadPool& pool) {
  int64_t ids = 0;
  for (const Lookup& lookup : lookups_->lookups()) {
    ids += std::clamp<int64_t>(frame.size(lookup.ids().shape(0)), 0, kIdsWorthSharing);
  }
  const int64_t count = std::ssize(checked_);
  pool.ParallelForRanges(count, ids < kIdsWorthSharing ? count : 1,
                         [&](int64_t begin, int64_t end) {
                           for (int64_t i = begin; i < end; ++i)
                             statuses_[i] = checked_[i].Check(frame, first_row);
                         });
  for (int64_t i = 0; i < count; ++i) {
    LARDER_RETURN_IF_ERROR(statuses_[i]);
    requests_[i].ids = checked_[i].ids();
  }
  return absl::OkStatus();
}

absl::Status LookupStage::Launch(Stream& stream) {
  LARDER_RETURN_IF_ERROR(holder_->Hold(requests_, stream, absl::MakeSpan(rows_)));
  for (size_t i = 0; i < tasks_.size(); ++i) {
    tasks_[i] = checked_[i].task();
    tasks_[i].rows = rows_[i];
  }
  if (!device_->context->properties().is_host) LARDER_RETURN_IF_ERROR(UploadOperands(stream));
  device_->row_kernels->Pool(stream, tasks_);
  return absl::OkStatus();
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
