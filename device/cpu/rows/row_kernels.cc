#include "device/cpu/rows/row_kernels.h"

#include <algorithm>
#include <cstring>

#include "device/cpu/parallel.h"
#include "device/cpu/rows/pooling.h"
#include "device/cpu/stream.h"
#include "device/update_row.h"

namespace larder {
namespace {

// What finding a row costs on top of its elements, in the units of ForRanges.
constexpr int64_t kRowCost = 64;
constexpr int64_t kRowsAhead = 8;

void UpdateRows(const UpdateTask& task, int64_t begin, int64_t end) {
  constexpr size_t kCacheLine = 64;
  // Further into a record, the processor's own prefetcher takes over.
  constexpr size_t kMaxPrefetch = 1024;
  const size_t prefetched =
      std::min((task.width + StateWidth(task.rule.kind, task.width)) * sizeof(float), kMaxPrefetch);
  for (int64_t i = begin; i < end; ++i) {
    if (i + kRowsAhead < end) {
      const std::byte* const coming = RowAddress(task.rows, task.rows.indices[i + kRowsAhead]);
      for (size_t at = 0; at < prefetched; at += kCacheLine) __builtin_prefetch(coming + at, 1);
    }
    UpdateRow(task.rule, task.width, task.gradients + i * task.width,
              reinterpret_cast<float*>(RowAddress(task.rows, task.rows.indices[i])));
  }
}

class CpuRowKernels final : public RowKernels {
 public:
  explicit CpuRowKernels(ThreadPool& pool) : pool_(pool) {}

  // Runs a single loop over all bags in task order, so that each thread mostly stays within one
  // table.
  void Pool(Stream& stream, absl::Span<const PoolTask> tasks) override {
    int64_t bags = 0;
    int64_t cost = 0;
    for (const PoolTask& task : tasks) {
      bags += task.bag_count;
      cost += task.rows.count * (task.width + kRowCost) + task.bag_count * task.width;
    }
    if (bags == 0 || CpuStream::From(stream).failed()) return;
    ForRanges(pool_, bags, cost / bags,
              [&](int64_t begin, int64_t end) { PoolBags(tasks, begin, end); });
  }

  void Update(Stream& stream, absl::Span<const UpdateTask> tasks) override {
    int64_t rows = 0;
    int64_t cost = 0;
    for (const UpdateTask& task : tasks) {
      rows += task.rows.count;
      cost +=
          task.rows.count * (2 * task.width + StateWidth(task.rule.kind, task.width) + kRowCost);
    }
    if (rows == 0 || CpuStream::From(stream).failed()) return;
    ForRanges(pool_, rows, cost / rows, [&](int64_t begin, int64_t end) {
      for (const UpdateTask& task : tasks) {
        UpdateRows(task, std::max<int64_t>(begin, 0), std::min(end, task.rows.count));
        begin -= task.rows.count;
        end -= task.rows.count;
      }
    });
  }

  void SwapIn(Stream& stream, const std::byte* packed, RowList rows, size_t row_size) override {
    ForEachRow(stream, rows, row_size,
               [&](std::byte* row, size_t offset) { std::memcpy(row, packed + offset, row_size); });
  }

  void SwapOut(Stream& stream, RowList rows, std::byte* packed, size_t row_size) override {
    ForEachRow(stream, rows, row_size, [&](const std::byte* row, size_t offset) {
      std::memcpy(packed + offset, row, row_size);
    });
  }

 private:
  // Calls `copy` with each row and its offset among the packed rows.
  template <typename Copy>
  void ForEachRow(Stream& stream, const RowList& rows, size_t row_size, const Copy& copy) {
    if (row_size == 0 || CpuStream::From(stream).failed()) return;
    const int64_t cost = static_cast<int64_t>(row_size / sizeof(float)) + kRowCost;
    ForRanges(pool_, rows.count, cost, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        if (i + kRowsAhead < end)
          __builtin_prefetch(RowAddress(rows, rows.indices[i + kRowsAhead]));
        copy(RowAddress(rows, rows.indices[i]), i * row_size);
      }
    });
  }

  ThreadPool& pool_;
};

}  // namespace

std::unique_ptr<RowKernels> MakeCpuRowKernels(ThreadPool& pool) {
  return std::make_unique<CpuRowKernels>(pool);
}

}  // namespace larder
