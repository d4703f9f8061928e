// A wrapper that records a store's reads as spans in a trace, so that row fetches show in the
// timeline.

#ifndef LARDER_FLOW_MODEL_TABLES_TRACED_STORE_H_
#define LARDER_FLOW_MODEL_TABLES_TRACED_STORE_H_

#include <memory>
#include <string>
#include <utility>

#include "base/trace.h"
#include "ps/store/row_store.h"

namespace larder {

// Read-only. The trace must outlive this object.
class TracedStore final : public ps::RowStore {
 public:
  TracedStore(std::shared_ptr<ps::RowStore> store, Trace& trace)
      : RowStore(store->schema()), store_(std::move(store)), trace_(trace) {}

  absl::Status Read(absl::Span<ps::RowRef> rows) override {
    const Trace::Scope span(&trace_, "fetch", span_name_);
    return store_->Read(rows);
  }
  bool reads_wait() const override { return store_->reads_wait(); }
  absl::Status Scan(Visit visit) override { return store_->Scan(visit); }
  absl::Status CheckUnchanged() const override { return store_->CheckUnchanged(); }
  const void* origin() const override { return store_->origin(); }
  const std::byte* memory() const override { return store_->memory(); }

 private:
  const std::shared_ptr<ps::RowStore> store_;
  Trace& trace_;
  const std::string span_name_ = "Read " + schema().name;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TABLES_TRACED_STORE_H_
