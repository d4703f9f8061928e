#include <array>
#include <cstdlib>
#include <string>

#include "absl/log/check.h"
#include "device/cpu/row_backend.h"
#include "ps/embeddings.h"
#include "ps/store/rocksdb/rocksdb_tables.h"

int main() {
  namespace ps = larder::ps;
  larder::ThreadPool pool(2);
  const larder::Device device = larder::OpenDevice("cpu", {larder::CpuRowBackend()}, pool).value();
  const auto cache = ps::RowCache::Create(*device.context, *device.row_kernels, pool,
                                          {.device_cache = larder::CacheSize::Bytes(64 << 20)})
                         .value();

  // A table on disk for any 64-bit ids, whose new rows start at random.
  const ps::Optimizer adam = ps::Optimizer::Adam(0.01);
  const ps::TableSchema schema{
      .name = "items", .width = 2, .keyed = true, .state_width = adam.StateWidth(2)};
  const std::string folder = std::string(std::getenv("HOME")) + "/larder-example";
  const auto store = ps::OpenRocksDbTables(folder, {.tables = {{schema}}}).value();
  const ps::UnknownIds random{.action = ps::UnknownIds::Action::kInitialize, .seed = 7};
  const auto embeddings = ps::Embeddings::OpenToWrite(*cache, store, {random}).value();
  ps::EmbeddingTable& items = embeddings->table(0);

  // Two bags: the ids 42 and -5, and the id 42.
  const std::array<int64_t, 3> ids = {42, -5, 42};
  const std::array<int64_t, 2> starts = {0, 2};
  std::array<float, 4> before{};
  CHECK_OK(items.Pool({ids, starts}, absl::MakeSpan(before)));
  CHECK_OK(embeddings->Checkpoint("epoch 0"));

  CHECK_OK(items.ApplyGradients(ids, {1, 1, 0, 2, 1, 1}, adam));

  std::array<float, 4> after{};
  CHECK_EQ(embeddings->Restore().value(), "epoch 0");
  CHECK_OK(items.Pool({ids, starts}, absl::MakeSpan(after)));
  return after == before ? 0 : 1;
}
