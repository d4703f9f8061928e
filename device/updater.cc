#include "device/updater.h"

#include <algorithm>
#include <cstdint>

#include "base/numbers/rounding.h"
#include "base/status.h"
#include "device/update_row.h"

namespace larder {
namespace {

// Lets kernels use their widest loads.
constexpr size_t kAlignment = 64;

absl::StatusOr<std::byte*> Reserve(Arena& arena, size_t bytes) {
  arena.Clear();
  arena.Claim(bytes);
  LARDER_RETURN_IF_ERROR(arena.Provide());
  return arena.data();
}

size_t RecordSizeOf(const UpdateTask& task) {
  return (task.width + StateWidth(task.rule.kind, task.width)) * sizeof(float);
}

size_t GradientsSizeOf(const UpdateTask& task) {
  return RoundUp(task.rows.count * task.width * sizeof(float), kAlignment);
}

}  // namespace

absl::Status Updater::Prepare(Stream& stream, absl::Span<const UpdateTask> tasks) {
  size_t lists_size = 0;
  size_t gradients_size = 0;
  size_t backups_size = 0;
  for (const UpdateTask& task : tasks) {
    lists_size += task.rows.count * sizeof(int64_t);
    gradients_size += GradientsSizeOf(task);
    backups_size += task.rows.count * RecordSizeOf(task) + kAlignment;
  }
  size_t gradients_at = RoundUp(lists_size, kAlignment);
  const size_t upload_size = gradients_at + gradients_size;
  LARDER_ASSIGN_OR_RETURN(std::byte* const host, Reserve(host_, upload_size));
  LARDER_ASSIGN_OR_RETURN(std::byte* const device, Reserve(device_, upload_size + backups_size));

  tasks_.assign(tasks.begin(), tasks.end());
  backups_.clear();
  size_t list_at = 0;
  size_t backup_at = upload_size;
  for (UpdateTask& task : tasks_) {
    const int64_t count = task.rows.count;
    std::copy_n(task.rows.indices, count, reinterpret_cast<int64_t*>(host + list_at));
    std::copy_n(task.gradients, count * task.width, reinterpret_cast<float*>(host + gradients_at));
    task.rows.indices = reinterpret_cast<const int64_t*>(device + list_at);
    task.gradients = reinterpret_cast<const float*>(device + gradients_at);
    if (backups_.empty() || backups_.back().record_size != RecordSizeOf(task)) {
      backup_at = RoundUp(backup_at, kAlignment);
      backups_.push_back({{.indices = task.rows.indices}, RecordSizeOf(task), device + backup_at});
    }
    backups_.back().rows.count += count;
    list_at += count * sizeof(int64_t);
    gradients_at += GradientsSizeOf(task);
    backup_at += count * RecordSizeOf(task);
  }
  stream.Copy(CopyKind::kHostToDevice, device, host, upload_size);
  for (const Backup& backup : backups_)
    kernels_.SwapOut(stream, backup.rows, backup.packed, backup.record_size);
  return stream.Synchronize();
}

absl::Status Updater::Run(Stream& stream) {
  kernels_.Update(stream, tasks_);
  return stream.Synchronize();
}

absl::Status Updater::Undo(Stream& stream) {
  for (const Backup& backup : backups_)
    kernels_.SwapIn(stream, backup.packed, backup.rows, backup.record_size);
  return stream.Synchronize();
}

}  // namespace larder
