// A read-only RowStore for tests, which serves its rows from a std::map.

#ifndef LARDER_PS_TESTING_MAP_STORE_H_
#define LARDER_PS_TESTING_MAP_STORE_H_

#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <utility>

#include "base/status.h"
#include "ps/store/row_store.h"

namespace larder::ps {

// Rows of width 1.
using MapRows = std::map<int64_t, float>;

class MapStore final : public RowStore {
 public:
  static std::shared_ptr<RowStore> Keyed(MapRows rows) {
    return std::make_shared<MapStore>(std::move(rows), /*keyed=*/true);
  }
  static std::shared_ptr<RowStore> Dense(MapRows rows) {
    return std::make_shared<MapStore>(std::move(rows), /*keyed=*/false);
  }

  MapStore(MapRows rows, bool keyed)
      : RowStore({.name = "map", .rows = std::ssize(rows), .width = 1, .keyed = keyed}),
        rows_(std::move(rows)) {}

  absl::Status Read(absl::Span<RowRef> rows) override {
    for (RowRef& row : rows) {
      const auto found = rows_.find(row.id);
      row.found = found != rows_.end();
      if (row.found) std::memcpy(row.data, &found->second, sizeof(float));
    }
    return absl::OkStatus();
  }

  absl::Status Scan(Visit visit) override {
    for (const auto& [id, stored] : rows_) {
      float value = stored;
      LARDER_RETURN_IF_ERROR(visit({{id, reinterpret_cast<std::byte*>(&value), /*found=*/true}}));
    }
    return absl::OkStatus();
  }

 private:
  const MapRows rows_;
};

// The ids [0, count), each with its id plus `offset` for a value.
inline MapRows CountingRows(int64_t count, float offset = 0) {
  MapRows rows;
  for (int64_t id = 0; id < count; ++id) rows[id] = static_cast<float>(id) + offset;
  return rows;
}

}  // namespace larder::ps

#endif  // LARDER_PS_TESTING_MAP_STORE_H_
