#include "ps/internal/resident/writable_rows.h"

#include "base/status.h"
#include "ps/internal/record_copier.h"
#include "ps/internal/resident/resident_rows.h"

namespace larder::ps {
namespace {

constexpr size_t kBytesPerWrite = size_t{1} << 20;

}  // namespace

void WritableRows::Locate(absl::Span<const int64_t> ids, std::vector<int64_t>& addresses) const {
  const size_t size = memory_.SlotSize(adapter_.schema().record_size());
  addresses.resize(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) addresses[i] = AddressOf(data() + ids[i] * size);
}

absl::Status WritableRows::Load() {
  if (loaded_) return absl::OkStatus();
  dirty_.assign(adapter_.schema().rows, false);
  absent_.clear();
  TableFiller filler(memory_, adapter_);
  LARDER_RETURN_IF_ERROR(filler.FillRest(buffer_.data(), [&](absl::Span<RowRef> block) {
    LARDER_RETURN_IF_ERROR(adapter_.ReadStored(block));
    for (const RowRef& row : block) {
      if (row.found) continue;
      absent_.resize(dirty_.size());
      absent_[row.id] = true;
    }
    return absl::OkStatus();
  }));
  loaded_ = true;
  return absl::OkStatus();
}

absl::Status WritableRows::CheckPresent(absl::Span<const int64_t> ids) const {
  if (absent_.empty()) return absl::OkStatus();
  for (const int64_t id : ids) {
    if (absent_[id]) return adapter_.NoRow(id);
  }
  return absl::OkStatus();
}

void WritableRows::MarkWritten(absl::Span<const int64_t> ids) {
  for (const int64_t id : ids) {
    dirty_[id] = true;
    if (!absent_.empty()) absent_[id] = false;
  }
}

absl::Status WritableRows::WriteBack() {
  const size_t size = memory_.SlotSize(adapter_.schema().record_size());
  const size_t rows_per_write = kBytesPerWrite / (size + sizeof(RowRef)) + 1;
  const int64_t count = adapter_.schema().rows;
  RecordCopier copier(memory_);
  std::vector<RowRef> rows;
  for (int64_t id = 0; id < count;) {
    for (rows.clear(); id < count && rows.size() < rows_per_write; ++id) {
      if (dirty_[id]) rows.push_back({id, buffer_.data() + id * size});
    }
    if (rows.empty()) break;
    LARDER_RETURN_IF_ERROR(copier.Save({&adapter_, absl::MakeSpan(rows)}));
    for (const RowRef& row : rows) dirty_[row.id] = false;
  }
  return absl::OkStatus();
}

}  // namespace larder::ps
