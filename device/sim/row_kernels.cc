#include "device/sim/row_kernels.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "device/sim/memory.h"
#include "device/sim/stream.h"
#include "device/update_row.h"

namespace larder {
namespace {

absl::Status RedirectList(SimMemory::Access& access, RowList& rows) {
  return Annotate(access.Redirect(rows.indices, rows.count), "row list");
}

// Rewrites `rows` as a list of host addresses, which are stored in `addresses`. `rows.indices` must
// already be in host memory.
absl::Status RedirectRows(SimMemory::Access& access, RowList& rows, size_t row_size,
                          bool allow_gaps, std::vector<int64_t>& addresses) {
  addresses.assign(rows.indices, rows.indices + rows.count);
  for (int64_t i = 0; i < rows.count; ++i) {
    if (addresses[i] == kNoRow) {
      if (allow_gaps) continue;
      return absl::InvalidArgumentError(absl::StrCat("row ", i, " is kNoRow"));
    }
    const absl::StatusOr<std::byte*> row =
        access.Translate(rows.base + static_cast<uintptr_t>(addresses[i]) * rows.stride, row_size);
    if (!row.ok()) return Annotate(row.status(), absl::StrCat("row ", i));
    addresses[i] = reinterpret_cast<intptr_t>(*row);
  }
  rows = {.indices = addresses.data(), .count = rows.count};
  return absl::OkStatus();
}

bool HasValidBags(const PoolTask& task) {
  if (task.bag_starts == nullptr) return task.rows.count % task.bag_count == 0;
  const absl::Span<const int64_t> starts(task.bag_starts, task.bag_count);
  return starts.front() >= 0 && starts.back() <= task.rows.count && std::ranges::is_sorted(starts);
}

absl::Status RedirectTask(SimMemory::Access& access, PoolTask& task,
                          std::vector<int64_t>& addresses) {
  if (task.bag_count == 0) return absl::OkStatus();
  const bool can_pool = task.row_type.can_pool();
  const bool only_gathers =
      task.bag_starts == nullptr && task.weights == nullptr && task.rows.count == task.bag_count;
  if (!task.row_type.IsValid() || !(can_pool || only_gathers))
    return absl::InvalidArgumentError(absl::StrCat("cannot pool ", task.row_type.ToString()));
  const size_t row_size = task.row_type.RowSize(task.width);
  LARDER_RETURN_IF_ERROR(RedirectList(access, task.rows));
  LARDER_RETURN_IF_ERROR(RedirectRows(access, task.rows, row_size, can_pool, addresses));
  if (task.bag_starts != nullptr) {
    LARDER_RETURN_IF_ERROR(Annotate(access.Redirect(task.bag_starts, task.bag_count), "starts"));
  }
  if (!HasValidBags(task)) return absl::InvalidArgumentError("the bags do not divide the rows");
  if (task.weights != nullptr) {
    LARDER_RETURN_IF_ERROR(Annotate(access.Redirect(task.weights, task.rows.count), "weights"));
  }
  if (task.width == 0) return absl::OkStatus();
  const int64_t last = (task.bag_count - 1) * task.output_stride;
  const int64_t lowest = std::min<int64_t>(last, 0);
  const auto value_size = static_cast<int64_t>(SizeOf(task.row_type.value_type()));
  std::byte* first = static_cast<std::byte*>(task.output) + lowest * value_size;
  LARDER_RETURN_IF_ERROR(
      Annotate(access.Redirect(first, (std::abs(last) + task.width) * value_size), "output"));
  task.output = first - lowest * value_size;
  return absl::OkStatus();
}

absl::Status RedirectTask(SimMemory::Access& access, UpdateTask& task,
                          std::vector<int64_t>& addresses) {
  const size_t record_size = (task.width + StateWidth(task.rule.kind, task.width)) * sizeof(float);
  LARDER_RETURN_IF_ERROR(RedirectList(access, task.rows));
  LARDER_RETURN_IF_ERROR(RedirectRows(access, task.rows, record_size, false, addresses));
  return Annotate(access.Redirect(task.gradients, task.rows.count * task.width), "gradients");
}

absl::Status CheckAlignment(const RowList& rows, size_t alignment) {
  for (int64_t i = 0; i < rows.count; ++i) {
    if ((rows.base + static_cast<uintptr_t>(rows.indices[i]) * rows.stride) % alignment != 0)
      return absl::InvalidArgumentError(absl::StrCat("row ", i, " is misaligned"));
  }
  return absl::OkStatus();
}

class SimRowKernels final : public RowKernels {
 public:
  SimRowKernels(std::unique_ptr<RowKernels> host, const SimOptions& options)
      : host_(std::move(host)),
        computes_on_rows_(options.computes_on_rows),
        alignment_(options.slot_alignment) {}

  bool computes_on_rows() const override { return computes_on_rows_; }

  void Pool(Stream& stream, absl::Span<const PoolTask> tasks) override {
    QueueTasks(stream, tasks, &RowKernels::Pool, "pool task ");
  }

  void Update(Stream& stream, absl::Span<const UpdateTask> tasks) override {
    QueueTasks(stream, tasks, &RowKernels::Update, "update task ");
  }

  void SwapIn(Stream& stream, const std::byte* packed, RowList rows, size_t row_size) override {
    QueueSwap(stream, rows, packed, row_size);
  }

  void SwapOut(Stream& stream, RowList rows, std::byte* packed, size_t row_size) override {
    QueueSwap(stream, rows, packed, row_size);
  }

 private:
  template <typename Task>
  void QueueTasks(Stream& stream, absl::Span<const Task> tasks,
                  void (RowKernels::*run)(Stream&, absl::Span<const Task>), const char* label) {
    SimStream::From(stream).QueueLaunch(
        [=, host = host_, computes_on_rows = computes_on_rows_,
         tasks = std::vector(tasks.begin(), tasks.end())](SimMemory::Access& access,
                                                          Stream& host_stream) mutable {
          if (!computes_on_rows) return absl::UnimplementedError("this device runs no kernels");
          std::vector<std::vector<int64_t>> addresses(tasks.size());
          for (size_t i = 0; i < tasks.size(); ++i) {
            const absl::Status status = RedirectTask(access, tasks[i], addresses[i]);
            if (!status.ok()) return Annotate(status, absl::StrCat(label, i));
          }
          ((*host).*run)(host_stream, tasks);
          return absl::OkStatus();
        });
  }

  // Queues a SwapIn if `Byte` is const, and otherwise a SwapOut.
  template <typename Byte>
  void QueueSwap(Stream& stream, RowList rows, Byte* packed, size_t row_size) {
    std::vector<int64_t> list;
    if (!computes_on_rows_) list.assign(rows.indices, rows.indices + rows.count);
    SimStream::From(stream).QueueLaunch(
        [=, host = host_, computes_on_rows = computes_on_rows_, alignment = alignment_,
         list = std::move(list)](SimMemory::Access& access, Stream& host_stream) mutable {
          if (computes_on_rows) {
            LARDER_RETURN_IF_ERROR(RedirectList(access, rows));
            LARDER_RETURN_IF_ERROR(
                Annotate(access.Redirect(packed, rows.count * row_size), "packed rows"));
          } else {
            rows.indices = list.data();
          }
          LARDER_RETURN_IF_ERROR(CheckAlignment(rows, alignment));
          std::vector<int64_t> addresses;
          LARDER_RETURN_IF_ERROR(RedirectRows(access, rows, row_size, false, addresses));
          if constexpr (std::is_const_v<Byte>) {
            host->SwapIn(host_stream, packed, rows, row_size);
          } else {
            host->SwapOut(host_stream, rows, packed, row_size);
          }
          return absl::OkStatus();
        });
  }

  // Shared with queued work, since the default stream outlives this object.
  const std::shared_ptr<RowKernels> host_;
  const bool computes_on_rows_;
  const size_t alignment_;
};

}  // namespace

std::unique_ptr<RowKernels> MakeSimRowKernels(std::unique_ptr<RowKernels> host,
                                              const SimOptions& options) {
  return std::make_unique<SimRowKernels>(std::move(host), options);
}

}  // namespace larder
