#include "ps/store/staged_rows.h"

#include <algorithm>
#include <utility>

#include "base/status.h"

namespace larder::ps {
namespace {

constexpr size_t kRowsPerFetch = 1024;
constexpr int64_t kOverheadOfStagedRow = 96;
// A row is overdue after this many times the lookups that were announced up to its batch.
constexpr int64_t kPatience = 4;
// Bounds that count, for a caller that announces more batches than it runs.
constexpr int64_t kMaxAnnouncedBatches = 256;

}  // namespace

StagedRows::StagedRows(RowStore& below, std::atomic<int64_t>& total_bytes)
    : RowStore(below.schema()),
      below_(below),
      writable_(below.writable()),
      row_cost_(static_cast<int64_t>(schema().record_size()) + kOverheadOfStagedRow),
      total_bytes_(total_bytes) {}

StagedRows::Row* StagedRows::Stage(int64_t id, int reads, int64_t expiry) {
  const int64_t own_bytes = std::ssize(rows_) * row_cost_;
  if (own_bytes >= kAssuredBytes &&
      total_bytes_ + own_bytes - counted_rows_ * row_cost_ >= kMaxBytes)
    return nullptr;
  Row& row = rows_[id];
  row.reads_left += reads;
  row.expiry = std::max(row.expiry, expiry);
  return &row;
}

std::shared_ptr<std::byte[]> StagedRows::NewBlock(size_t rows) const {
  return std::make_shared_for_overwrite<std::byte[]>(rows * schema().record_size());
}

void StagedRows::Recount() {
  const int64_t added = std::ssize(rows_) - counted_rows_.exchange(std::ssize(rows_));
  if (added != 0) total_bytes_ += added * row_cost_;
}

void StagedRows::Announce(absl::Span<const int64_t> ids, int64_t lookups) {
  const Lock lock(mutex_);
  due_ = std::clamp(due_, clock_, clock_ + kMaxAnnouncedBatches * lookups) + lookups;
  for (const int64_t id : ids) {
    if (Stage(id, writable_ ? 2 : 1, clock_ + kPatience * (due_ - clock_)))
      announced_.push_back(id);
  }
  Recount();
}

bool StagedRows::FetchBlock() {
  Lock lock(mutex_);
  changed_.wait(lock, [&] { return writers_ == 0; });
  std::vector<RowRef> block;
  while (block.size() < kRowsPerFetch && !announced_.empty()) {
    const auto row = rows_.find(announced_.front());
    announced_.pop_front();
    if (row == rows_.end() || row->second.state != Row::State::kAnnounced) continue;
    row->second.state = Row::State::kFetching;
    block.push_back({row->first});
  }
  if (block.empty()) return false;
  lock.unlock();
  const std::shared_ptr<std::byte[]> records = NewBlock(block.size());
  for (size_t i = 0; i < block.size(); ++i)
    block[i].data = records.get() + i * schema().record_size();
  const bool fetched = below_.Read(absl::MakeSpan(block)).ok();
  lock.lock();
  for (const RowRef& ref : block) {
    Row& row = rows_[ref.id];
    row.state = Row::State::kReady;
    row.record = {records, ref.data};
    row.found = ref.found;
    if (!fetched) rows_.erase(ref.id);
  }
  if (!fetched) announced_.clear();
  Recount();
  changed_.notify_all();
  return !announced_.empty();
}

void StagedRows::CountLookups(int64_t lookups) {
  if (counted_rows_ == 0) return;
  const Lock lock(mutex_);
  if (clock_ - expired_at_ >= static_cast<int64_t>(rows_.capacity() / 4)) {
    expired_at_ = clock_;
    absl::erase_if(rows_, [&](const auto& row) {
      return row.second.expiry < clock_ && row.second.state != Row::State::kFetching;
    });
    Recount();
  }
  clock_ += lookups;
}

void StagedRows::Clear() {
  const Lock lock(mutex_);
  rows_.clear();
  announced_.clear();
  Recount();
}

void StagedRows::Drop(absl::Span<const int64_t> ids) {
  const Lock lock(mutex_);
  for (const int64_t id : ids) rows_.erase(id);
  Recount();
}

absl::Status StagedRows::Read(absl::Span<RowRef> rows) {
  if (counted_rows_ == 0 && !writable_) return below_.Read(rows);
  std::vector<RowRef*> wanted;
  for (RowRef& row : rows) wanted.push_back(&row);
  std::vector<RowRef*> unstaged;
  for (Lock lock(mutex_); !wanted.empty(); unstaged.clear()) {
    Take(wanted, unstaged);
    if (!unstaged.empty()) {
      LARDER_RETURN_IF_ERROR(ReadBelow(lock, unstaged));
    } else if (!wanted.empty()) {
      changed_.wait(lock);
    }
  }
  return absl::OkStatus();
}

void StagedRows::Take(std::vector<RowRef*>& wanted, std::vector<RowRef*>& unstaged) {
  std::erase_if(wanted, [&](RowRef* ref) {
    const auto found = rows_.find(ref->id);
    Row* const row = found == rows_.end() ? nullptr : &found->second;
    if (row != nullptr && row->state == Row::State::kFetching) return false;
    if (row != nullptr && row->state == Row::State::kReady) {
      std::copy_n(row->record.get(), schema().record_size(), ref->data);
      ref->found = row->found;
    } else {
      unstaged.push_back(ref);
    }
    if (row != nullptr && (--row->reads_left == 0 || row->state == Row::State::kAnnounced))
      rows_.erase(found);
    return true;
  });
  Recount();
}

absl::Status StagedRows::ReadBelow(Lock& lock, absl::Span<RowRef* const> refs) {
  lock.unlock();
  std::vector<RowRef> block;
  for (const RowRef* ref : refs) block.push_back(*ref);
  LARDER_RETURN_IF_ERROR(below_.Read(absl::MakeSpan(block)));
  const size_t size = schema().record_size();
  const std::shared_ptr<std::byte[]> copies = writable_ ? NewBlock(block.size()) : nullptr;
  for (size_t i = 0; writable_ && i < block.size(); ++i)
    std::copy_n(block[i].data, size, copies.get() + i * size);
  lock.lock();
  for (size_t i = 0; i < refs.size(); ++i) {
    refs[i]->found = block[i].found;
    Row* const row = writable_ ? Stage(block[i].id, 1, clock_) : nullptr;
    if (row == nullptr || row->state != Row::State::kAnnounced) continue;
    row->record = {copies, copies.get() + i * size};
    row->state = Row::State::kReady;
    row->found = block[i].found;
  }
  Recount();
  return absl::OkStatus();
}

absl::Status StagedRows::Write(absl::Span<const RowRef> rows) {
  Lock lock(mutex_);
  ++writers_;
  for (const RowRef& ref : rows) {
    changed_.wait(lock, [&] {
      const auto row = rows_.find(ref.id);
      return row == rows_.end() || row->second.state != Row::State::kFetching;
    });
    rows_.erase(ref.id);
  }
  Recount();
  lock.unlock();
  const absl::Status status = below_.Write(rows);
  lock.lock();
  --writers_;
  changed_.notify_all();
  return status;
}

}  // namespace larder::ps
