// A RowStore wrapper with hooks, through which a test can make reads and writes fail or block.

#ifndef LARDER_PS_TESTING_HOOKED_STORE_H_
#define LARDER_PS_TESTING_HOOKED_STORE_H_

#include <functional>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "base/status.h"
#include "ps/store/row_store.h"

namespace larder::ps {

// Set the hooks before the store is used. A hook runs before its call, and the call returns the
// hook's failure. A failed read leaves garbage in the rows, and a failed write stores half of them.
class HookedStore final : public RowStore {
 public:
  using Hook = std::function<absl::Status(absl::Span<const RowRef>)>;

  explicit HookedStore(std::shared_ptr<RowStore> store)
      : RowStore(store->schema()), store_(std::move(store)) {}

  absl::Status Read(absl::Span<RowRef> rows) override {
    const absl::Status status = before_read ? before_read(rows) : absl::OkStatus();
    if (status.ok()) return store_->Read(rows);
    for (const RowRef& row : rows) std::fill_n(row.data, schema().record_size(), std::byte{0x55});
    return status;
  }

  bool writable() const override { return store_->writable(); }

  absl::Status Write(absl::Span<const RowRef> rows) override {
    const absl::Status status = before_write ? before_write(rows) : absl::OkStatus();
    LARDER_RETURN_IF_ERROR(store_->Write(status.ok() ? rows : rows.first(rows.size() / 2)));
    return status;
  }

  Hook before_read;
  Hook before_write;

 private:
  const std::shared_ptr<RowStore> store_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_TESTING_HOOKED_STORE_H_
