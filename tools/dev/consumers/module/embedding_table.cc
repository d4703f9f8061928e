// Sums two bags of a table's rows, behind a cache of a tenth of it.

#include <array>
#include <cstdint>
#include <memory>
#include <numeric>

#include "absl/log/check.h"
#include "device/cpu/row_backend.h"
#include "ps/embeddings.h"
#include "ps/store/memory_store.h"

int main() {
  namespace ps = larder::ps;
  larder::ThreadPool pool(2);
  const larder::Device device = larder::OpenDevice("cpu", {larder::CpuRowBackend()}, pool).value();
  const auto cache = ps::RowCache::Create(*device.context, *device.row_kernels, pool,
                                          {.device_cache = larder::CacheSize::Percent(10)})
                         .value();

  // Row i is (2i, 2i + 1).
  constexpr int64_t kRows = 100'000;
  const auto rows = std::make_shared<std::array<float, 2 * kRows>>();
  std::iota(rows->begin(), rows->end(), 0.0F);
  const auto store =
      ps::OpenMemoryStore({.name = "items", .rows = kRows, .width = 2}, rows).value();
  const auto embeddings = ps::Embeddings::OpenToRead(*cache, {{.store = store}}).value();

  const std::array<int64_t, 3> ids = {1, 10, 500};
  const std::array<int64_t, 2> starts = {0, 2};
  std::array<float, 4> sums{};
  CHECK_OK(embeddings->table(0).Pool({ids, starts}, absl::MakeSpan(sums)));
  CHECK((sums == std::array<float, 4>{22, 24, 1000, 1001}));
  CHECK_EQ(embeddings->table(0).stats().store_reads, 3);
}
