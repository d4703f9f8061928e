#include "ps/internal/resident/resident_rows.h"

#include <algorithm>
#include <ranges>

#include "absl/log/check.h"
#include "base/concurrency/pacer.h"
#include "base/status.h"
#include "base/system.h"

namespace larder::ps {
namespace {

// The most changed rows that are patched in place. Batches wait during a patch, whereas they only
// slow down while the table is copied again.
constexpr size_t kMostPatchedRows = size_t{1} << 14;
// A job that has lost some time to misses is expected to lose several times as much in all.
constexpr int kLossPerRead = 6;

}  // namespace

absl::Status ResidentRows::Load() {
  wanted_ = true;
  if (BorrowFromStore()) return absl::OkStatus();
  LARDER_RETURN_IF_ERROR(buffer_.Allocate());
  if (memory_.is_host()) {
    BeginCopy();
    return absl::OkStatus();
  }
  RecordCopier copier(memory_);
  LARDER_RETURN_IF_ERROR(
      buffer_.Load(std::views::iota(int64_t{0}, adapter_->schema().rows), copier));
  data_ = buffer_.data();
  return absl::OkStatus();
}

void ResidentRows::LoadInBackground() {
  const ReaderWriterLock::Guard writing = lock_.LockExclusive();
  wanted_ = true;
  if (!BorrowFromStore()) BeginCopy();
}

absl::StatusOr<const std::byte*> ResidentRows::Complete() {
  if (!needed_whole_) needed_whole_ = true;
  if (const std::byte* const rows = data()) return rows;
  const ReaderWriterLock::Guard writing = lock_.LockExclusive();
  if (data() != nullptr) return data();
  RecordCopier copier(memory_);
  LARDER_RETURN_IF_ERROR(buffer_.Allocate());
  LARDER_RETURN_IF_ERROR(
      buffer_.Load(std::views::iota(next_row_.value_or(0), adapter_->schema().rows), copier));
  data_.store(buffer_.data(), std::memory_order_release);
  next_row_.reset();
  return data();
}

void ResidentRows::Replace(StoreAdapter::Backing& backing,
                           const std::optional<std::vector<int64_t>>& changed_ids) {
  const ReaderWriterLock::Guard writing = lock_.LockExclusive();
  CHECK(writing);
  // An unfinished copy is patched like a finished one, because restarting it on each change could
  // keep it from ever finishing.
  const bool has_copy = buffer_.data() != nullptr && (data() != nullptr || next_row_.has_value());
  adapter_->Swap(backing);
  ++revision_;
  // Batches that need the whole table would wait for a copy too, and longer than for any patch.
  const bool patches = has_copy && changed_ids.has_value() &&
                       (needed_whole_ || changed_ids->size() <= kMostPatchedRows);
  RecordCopier copier(memory_);
  if (wanted_ && !BorrowFromStore() && !(patches && buffer_.Load(*changed_ids, copier).ok()))
    BeginCopy();
}

bool ResidentRows::BorrowFromStore() {
  if (!memory_.is_host() || adapter_->store().memory() == nullptr) return false;
  data_ = adapter_->store().memory();
  next_row_.reset();
  buffer_.Free();
  return true;
}

void ResidentRows::BeginCopy() {
  data_ = nullptr;
  const bool under_way = !stalled_.exchange(false) && next_row_.has_value();
  next_row_ = 0;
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
    return Pacer::Duration(stats.store_nanoseconds);
  };
  Pacer pacer(CeilDiv(adapter_->schema().rows, buffer_.block_rows()), UsableCores());
  RecordCopier copier(memory_);
  for (Pacer::Duration own_reads{0};;) {
    const Pacer::Duration start = CpuTime(CLOCK_THREAD_CPUTIME_ID);
    own_reads -= store_time();
    if (!ContinueCopy(copier)) return;
    own_reads += store_time();
    pacer.CountBlock(CpuTime(CLOCK_THREAD_CPUTIME_ID) - start);
    std::unique_lock lock(cancel_mutex_);
    while (!cancelled_ && pacer.ShouldPause(kLossPerRead * (store_time() - own_reads))) {
      const Pacer::Duration before = CpuTime(CLOCK_PROCESS_CPUTIME_ID);
      on_cancel_.wait_for(lock, Pacer::kPause, [&] { return cancelled_.load(); });
      pacer.CountPause(CpuTime(CLOCK_PROCESS_CPUTIME_ID) - before);
    }
  }
}

void ResidentRows::Cancel() {
  const std::scoped_lock lock(cancel_mutex_);
  cancelled_ = true;
  on_cancel_.notify_all();
}

bool ResidentRows::ContinueCopy(RecordCopier& copier) {
  const ReaderWriterLock::Guard reading = lock_.LockShared();
  if (!next_row_.has_value()) return false;
  const int64_t rows = adapter_->schema().rows;
  const auto block =
      std::views::iota(*next_row_, std::min(*next_row_ + buffer_.block_rows(), rows));
  // If the copy fails, batches keep reading from the store, and report the store's error
  // themselves.
  if (cancelled_ || !buffer_.Allocate().ok() || !buffer_.Load(block, copier).ok()) {
    stalled_ = true;
    return false;
  }
  if ((*next_row_ += std::ssize(block)) < rows) return true;
  data_.store(buffer_.data(), std::memory_order_release);
  next_row_.reset();
  return false;
}

}  // namespace larder::ps
