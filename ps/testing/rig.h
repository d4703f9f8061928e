// A test fixture that opens a device with a row cache, and helpers that make tables with
// predictable values.

#ifndef LARDER_PS_TESTING_RIG_H_
#define LARDER_PS_TESTING_RIG_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/thread_pool.h"
#include "device/device.h"
#include "device/sim/control.h"
#include "ps/row_cache.h"

namespace larder::ps {

// Failures while setting up abort the test.
struct Rig {
  // `kind` is "cpu", "sim", "padded" (a simulated device whose slots are aligned to 64 bytes),
  // "holder" (like "padded", but it only holds rows and does not compute) or "ascend". The sizes
  // are as CacheSize::Parse reads them.
  Rig(std::string_view kind, std::string_view device_cache, std::string_view host_cache = "0");

  std::unique_ptr<Table> Add(std::shared_ptr<RowStore> store) const;

  // The lookups' rows, end to end, as the kernels that pool them see them.
  absl::StatusOr<std::vector<float>> Gather(absl::Span<const Lookup> lookups,
                                            Workspace& workspace) const;
  absl::StatusOr<std::vector<float>> Gather(Table& table, absl::Span<const int64_t> ids) const;

  std::shared_ptr<SimControl> control = std::make_shared<SimControl>();
  mutable ThreadPool pool{2};
  Device device;
  std::unique_ptr<RowCache> cache;
};

// Element `column` of the row `id` in the tables below: exact in float32, and different for each.
float PatternAt(int64_t id, int64_t column);
std::vector<float> PatternRows(absl::Span<const int64_t> ids, int64_t width);
// A dense float32 table in memory.
std::shared_ptr<RowStore> PatternStore(int64_t rows, int64_t width);

// [begin, end).
std::vector<int64_t> IdRange(int64_t begin, int64_t end);

}  // namespace larder::ps

#endif  // LARDER_PS_TESTING_RIG_H_
