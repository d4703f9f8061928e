#include "ps/testing/rig.h"

#include <numeric>
#include <utility>

#include "absl/log/check.h"
#include "base/status.h"
#include "device/ascend/backend.h"
#include "device/cpu/row_backend.h"
#include "device/sim/row_backend.h"
#include "ps/store/memory_store.h"

namespace larder::ps {
namespace {

Backend BackendOf(std::string_view kind, std::shared_ptr<SimControl> control) {
  if (kind == "cpu") return CpuRowBackend();
  if (kind == "ascend") return AscendBackend();
  CHECK(kind == "sim" || kind == "padded" || kind == "holder") << kind;
  return SimRowBackend({.computes_on_rows = kind != "holder",
                        .slot_alignment = kind == "sim" ? 1U : 64U,
                        .control = std::move(control)});
}

}  // namespace

Rig::Rig(std::string_view kind, std::string_view device_cache, std::string_view host_cache)
    : device(BackendOf(kind, control).open(0, pool).value()),
      cache(RowCache::Create(
                *device.context, *device.row_kernels, pool,
                {CacheSize::Parse(device_cache).value(), CacheSize::Parse(host_cache).value()})
                .value()) {}

std::unique_ptr<Table> Rig::Add(std::shared_ptr<RowStore> store) const {
  return std::move(cache->AddTables({{.store = std::move(store)}}).value().front());
}

absl::StatusOr<std::vector<float>> Rig::Gather(absl::Span<const Lookup> lookups,
                                               Workspace& workspace) const {
  Context& context = *device.context;
  LARDER_RETURN_IF_ERROR(context.MakeCurrent());
  size_t count = 0;
  for (const Lookup& lookup : lookups) count += lookup.ids.size() * lookup.table->schema().width;
  std::vector<float> values(count);
  const bool computes_on_rows = device.row_kernels->computes_on_rows();
  const Device cpu = CpuRowBackend().open(0, pool).value();
  const Device& pooler = computes_on_rows ? device : cpu;
  LARDER_ASSIGN_OR_RETURN(const Buffer output, pooler.context->Allocate(count * sizeof(float)));
  LARDER_ASSIGN_OR_RETURN(const std::unique_ptr<Stream> stream, context.CreateStream());
  LARDER_ASSIGN_OR_RETURN(const Lease lease, cache->Acquire(lookups, *stream, workspace));
  if (!computes_on_rows) LARDER_RETURN_IF_ERROR(stream->Synchronize());
  Stream& pooling = computes_on_rows ? *stream : cpu.context->default_stream();
  auto* next = reinterpret_cast<float*>(output.data());
  for (size_t i = 0; i < lookups.size(); ++i) {
    const TableSchema& schema = lookups[i].table->schema();
    const PoolTask task{.rows = lease.rows(i),
                        .row_type = schema.type,
                        .width = schema.width,
                        .bag_count = lease.rows(i).count,
                        .output = next,
                        .output_stride = schema.width};
    pooler.row_kernels->Pool(pooling, {task});
    next += task.bag_count * task.width;
  }
  pooling.Copy(CopyKind::kDeviceToHost, values.data(), output.data(), output.size());
  LARDER_RETURN_IF_ERROR(pooling.Synchronize());
  return values;
}

absl::StatusOr<std::vector<float>> Rig::Gather(Table& table, absl::Span<const int64_t> ids) const {
  Workspace workspace;
  return Gather({{&table, ids}}, workspace);
}

float PatternAt(int64_t id, int64_t column) {
  return static_cast<float>(id % 100'003 * 128 + column + 1);
}

std::vector<float> PatternRows(absl::Span<const int64_t> ids, int64_t width) {
  std::vector<float> values;
  for (const int64_t id : ids) {
    for (int64_t column = 0; column < width; ++column)
      values.push_back(id == kNoRow ? 0 : PatternAt(id, column));
  }
  return values;
}

std::shared_ptr<RowStore> PatternStore(int64_t rows, int64_t width) {
  const auto values = std::make_shared<std::vector<float>>(PatternRows(IdRange(0, rows), width));
  return OpenMemoryStore({.name = "pattern", .rows = rows, .width = width},
                         std::shared_ptr<const void>(values, values->data()))
      .value();
}

std::vector<int64_t> IdRange(int64_t begin, int64_t end) {
  std::vector<int64_t> ids(end - begin);
  std::iota(ids.begin(), ids.end(), begin);
  return ids;
}

}  // namespace larder::ps
