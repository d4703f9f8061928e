#include "ps/store/memory_store.h"

#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace larder::ps {
namespace {

class MemoryStore final : public RowStore {
 public:
  MemoryStore(TableSchema schema, std::shared_ptr<const void> rows)
      : RowStore(std::move(schema)), rows_(std::move(rows)) {}

  absl::Status Read(absl::Span<RowRef> rows) override {
    const size_t size = schema().record_size();
    for (RowRef& row : rows) {
      row.found = row.id >= 0 && row.id < schema().rows;
      if (row.found && size > 0) std::memcpy(row.data, memory() + row.id * size, size);
    }
    return absl::OkStatus();
  }

  bool reads_wait() const override { return false; }
  const std::byte* memory() const override { return static_cast<const std::byte*>(rows_.get()); }

 private:
  const std::shared_ptr<const void> rows_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<RowStore>> OpenMemoryStore(TableSchema schema,
                                                          std::shared_ptr<const void> rows) {
  LARDER_RETURN_IF_ERROR(schema.Validate());
  if (schema.keyed) {
    return absl::InvalidArgumentError(
        absl::StrCat("table '", schema.name, "': rows in memory have no keys"));
  }
  return std::make_shared<MemoryStore>(std::move(schema), std::move(rows));
}

}  // namespace larder::ps
