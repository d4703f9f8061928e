#include "ps/internal/resident/writable_rows.h"

#include "base/status.h"

namespace larder::ps {

void WritableRows::Locate(absl::Span<const int64_t> ids, std::vector<int64_t>& addresses) const {
  addresses.resize(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) addresses[i] = AddressOf(buffer_.RecordOf(ids[i]));
}

absl::Status WritableRows::Load() {
  if (loaded_) return absl::OkStatus();
  dirty_.assign(adapter_.schema().rows, false);
  absent_.clear();
  RecordCopier copier(memory_);
  LARDER_RETURN_IF_ERROR(
      buffer_.Load(std::views::iota(int64_t{0}, adapter_.schema().rows), copier, &absent_));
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

absl::Status WritableRows::Scan(RowStore::Visit visit) const {
  const int64_t count = adapter_.schema().rows;
  std::vector<RowRef> rows;
  for (int64_t id = 0; id < count;) {
    for (rows.clear(); id < count && std::ssize(rows) < buffer_.block_rows(); ++id) {
      if (!Lacks(id)) rows.push_back({id, buffer_.RecordOf(id), /*found=*/true});
    }
    if (!rows.empty()) LARDER_RETURN_IF_ERROR(visit(rows));
  }
  return absl::OkStatus();
}

absl::Status WritableRows::WriteBack() {
  const int64_t count = adapter_.schema().rows;
  RecordCopier copier(memory_);
  std::vector<RowRef> rows;
  for (int64_t id = 0; id < count;) {
    for (rows.clear(); id < count && std::ssize(rows) < buffer_.block_rows(); ++id) {
      if (dirty_[id]) rows.push_back({id, buffer_.RecordOf(id)});
    }
    if (rows.empty()) break;
    LARDER_RETURN_IF_ERROR(copier.Save({&adapter_, absl::MakeSpan(rows)}));
    for (const RowRef& row : rows) dirty_[row.id] = false;
  }
  return absl::OkStatus();
}

}  // namespace larder::ps
