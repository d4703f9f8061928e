#include "ps/internal/resident/resident_rows.h"

#include <algorithm>
#include <chrono>
#include <ctime>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "base/status.h"
#include "base/system.h"
#include "ps/internal/record_copier.h"
#include "ps/internal/resident/copy_pacer.h"

namespace larder::ps {
namespace {

constexpr size_t kBlockBytes = size_t{2} << 20;
// The most changed rows that are patched in place. Batches wait during a patch, whereas they only
// slow down while the table is copied again.
constexpr size_t kMostPatchedRows = size_t{1} << 14;

size_t RowsPerBlock(size_t size) {
  return std::max<size_t>(kBlockBytes / std::max(size, sizeof(RowRef)), 1);
}

CopyPacer::Duration CpuTime(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

absl::StatusOr<Buffer> AllocateTable(TierMemory memory, const StoreAdapter& adapter) {
  const size_t size = adapter.schema().rows * memory.SlotSize(adapter.schema().record_size());
  absl::StatusOr<Buffer> buffer = memory.Allocate(std::max<size_t>(size, 1));
  LARDER_RETURN_IF_ERROR(adapter.WithTableName(buffer.status()));
  return buffer;
}

TableFiller::TableFiller(TierMemory memory, const StoreAdapter& adapter)
    : memory_(memory),
      adapter_(adapter),
      slot_size_(memory.SlotSize(adapter.schema().record_size())),
      rows_(slot_size_ == 0 ? 0 : adapter.schema().rows),
      staging_(memory.host_side()) {}

absl::Status TableFiller::FillBlock(std::byte* table, Read read) {
  block_.resize(std::min<size_t>(RowsPerBlock(slot_size_), rows_ - next_row_));
  const size_t size = block_.size() * slot_size_;
  std::byte* const target = table + next_row_ * slot_size_;
  std::byte* host = target;
  if (!memory_.is_host()) {
    LARDER_RETURN_IF_ERROR(memory_.context->MakeCurrent());
    if (stream_ == nullptr) {
      LARDER_ASSIGN_OR_RETURN(stream_, memory_.context->CreateStream());
    }
    LARDER_ASSIGN_OR_RETURN(host, staging_.Reserve(size));
  }
  for (int64_t i = 0; i < std::ssize(block_); ++i)
    block_[i] = {next_row_ + i, host + i * slot_size_};
  LARDER_RETURN_IF_ERROR(read(absl::MakeSpan(block_)));
  if (stream_ != nullptr) {
    stream_->Copy(CopyKind::kHostToDevice, target, host, size);
    LARDER_RETURN_IF_ERROR(adapter_.WithTableName(stream_->Synchronize()));
  }
  next_row_ += std::ssize(block_);
  return absl::OkStatus();
}

absl::Status TableFiller::FillRest(std::byte* table, Read read) {
  while (!done()) LARDER_RETURN_IF_ERROR(FillBlock(table, read));
  return absl::OkStatus();
}

absl::Status ResidentRows::Load() {
  wanted_ = true;
  if (BorrowFromStore()) return absl::OkStatus();
  LARDER_ASSIGN_OR_RETURN(buffer_, AllocateTable(memory_, *adapter_));
  if (memory_.is_host()) {
    BeginCopy();
    return absl::OkStatus();
  }
  LARDER_RETURN_IF_ERROR(TableFiller(memory_, *adapter_).FillRest(buffer_.data(), [&](auto block) {
    return adapter_->ReadAll(block);
  }));
  data_ = buffer_.data();
  return absl::OkStatus();
}

void ResidentRows::LoadInBackground() {
  const ReaderWriterLock::Guard writing = lock_.LockExclusive();
  wanted_ = true;
  if (!BorrowFromStore()) BeginCopy();
}

void ResidentRows::Replace(StoreAdapter::Backing& backing,
                           const std::optional<std::vector<int64_t>>& changed_ids) {
  const ReaderWriterLock::Guard writing = lock_.LockExclusive();
  CHECK(writing);
  // An unfinished copy is patched like a finished one, because restarting it on each change could
  // keep it from ever finishing.
  const bool has_copy = buffer_.size() > 0 && (data() != nullptr || filler_.has_value());
  adapter_->Swap(backing);
  const bool patches =
      has_copy && changed_ids.has_value() && changed_ids->size() <= kMostPatchedRows;
  if (wanted_ && !BorrowFromStore() && !(patches && Patch(*changed_ids).ok())) BeginCopy();
}

bool ResidentRows::BorrowFromStore() {
  if (!memory_.is_host() || adapter_->store().memory() == nullptr) return false;
  data_ = adapter_->store().memory();
  filler_.reset();
  buffer_ = Buffer();
  return true;
}

void ResidentRows::BeginCopy() {
  data_ = nullptr;
  const bool under_way = !stalled_.exchange(false) && filler_.has_value();
  filler_.emplace(memory_, *adapter_);
  if (!under_way) OfferCopy();
}

void ResidentRows::ResumeCopy() {
  if (stalled_ && stalled_.exchange(false)) OfferCopy();
}

void ResidentRows::OfferCopy() {
  worker_.Offer([rows = shared_from_this()] { rows->CopyAtPace(); });
}

void ResidentRows::CopyAtPace() {
  const auto store_time = [&] {
    TableStats stats;
    adapter_->AddCountsTo(stats);
    return CopyPacer::Duration(stats.store_nanoseconds);
  };
  const TableSchema& schema = adapter_->schema();
  CopyPacer pacer(schema.rows / static_cast<int64_t>(RowsPerBlock(schema.record_size())) + 1,
                  UsableCores());
  for (CopyPacer::Duration own_reads{0};;) {
    const CopyPacer::Duration start = CpuTime(CLOCK_THREAD_CPUTIME_ID);
    own_reads -= store_time();
    if (!ContinueCopy()) return;
    own_reads += store_time();
    pacer.CountBlock(CpuTime(CLOCK_THREAD_CPUTIME_ID) - start);
    std::unique_lock lock(cancel_mutex_);
    while (!cancelled_ && pacer.ShouldPause(store_time() - own_reads)) {
      const CopyPacer::Duration before = CpuTime(CLOCK_PROCESS_CPUTIME_ID);
      on_cancel_.wait_for(lock, CopyPacer::kPause, [&] { return cancelled_.load(); });
      pacer.CountPause(CpuTime(CLOCK_PROCESS_CPUTIME_ID) - before);
    }
  }
}

void ResidentRows::Cancel() {
  const std::scoped_lock lock(cancel_mutex_);
  cancelled_ = true;
  on_cancel_.notify_all();
}

bool ResidentRows::ContinueCopy() {
  const ReaderWriterLock::Guard reading = lock_.LockShared();
  if (!filler_.has_value()) return false;
  // If the copy fails, batches keep reading from the store, and report the store's error
  // themselves.
  if (cancelled_ || !CopyBlock().ok()) {
    stalled_ = true;
    return false;
  }
  if (!filler_->done()) return true;
  data_.store(buffer_.data(), std::memory_order_release);
  filler_.reset();
  return false;
}

absl::Status ResidentRows::CopyBlock() {
  if (buffer_.size() == 0) {
    LARDER_ASSIGN_OR_RETURN(buffer_, AllocateTable(memory_, *adapter_));
  }
  if (!filler_.has_value() || filler_->done()) return absl::OkStatus();
  return filler_->FillBlock(buffer_.data(), [&](auto block) { return adapter_->ReadAll(block); });
}

absl::Status ResidentRows::Patch(absl::Span<const int64_t> ids) {
  const TableSchema& schema = adapter_->schema();
  const size_t size = schema.record_size();
  const size_t rows_per_block = RowsPerBlock(size);
  RecordCopier copier(memory_);
  std::vector<std::byte> records(std::min(ids.size(), rows_per_block) * size);
  std::vector<RowRef> rows;
  std::vector<int64_t> addresses;
  for (size_t first = 0; first < ids.size(); first += rows_per_block) {
    rows.clear();
    addresses.clear();
    for (const int64_t id : ids.subspan(first, rows_per_block)) {
      if (!schema.Admits(id)) continue;
      rows.push_back({id, records.data() + rows.size() * size});
      addresses.push_back(AddressOf(buffer_.data() + id * memory_.SlotSize(size)));
    }
    LARDER_RETURN_IF_ERROR(adapter_->ReadAll(absl::MakeSpan(rows)));
    LARDER_RETURN_IF_ERROR(copier.CopyIn(rows, addresses, *adapter_));
  }
  return absl::OkStatus();
}

}  // namespace larder::ps
