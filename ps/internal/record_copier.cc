#include "ps/internal/record_copier.h"

#include <algorithm>
#include <utility>

#include "base/concurrency/try_each.h"
#include "base/numbers/rounding.h"
#include "base/status.h"

namespace larder::ps {
namespace {

// How many rows one of several threads reads from a store in a call: enough to fill a disk's queue.
constexpr size_t kRowsPerPiece = 1024;
// Enough to use a bus well, and little enough that reading and copying overlap.
constexpr size_t kBytesPerCopy = size_t{384} << 10;

size_t Aligned(size_t size) { return RoundUp(size, kPieceAlignment); }

std::byte* HostPointer(int64_t address) { return reinterpret_cast<std::byte*>(address); }

}  // namespace

absl::StatusOr<Stream*> RecordCopier::stream() {
  LARDER_RETURN_IF_ERROR(memory_.context->MakeCurrent());
  if (stream_ == nullptr) {
    LARDER_ASSIGN_OR_RETURN(stream_, memory_.context->CreateStream());
  }
  return stream_.get();
}

absl::StatusOr<size_t> RecordCopier::Stage(size_t count, size_t record_bytes, bool on_device) {
  const size_t list_bytes = Aligned(count * sizeof(int64_t));
  LARDER_RETURN_IF_ERROR(stream().status());
  LARDER_ASSIGN_OR_RETURN(host_, host_staging_.Reserve(list_bytes + record_bytes));
  device_ = host_;
  if (on_device && memory_.kernels->computes_on_rows()) {
    LARDER_ASSIGN_OR_RETURN(device_, device_staging_.Reserve(list_bytes + record_bytes));
  }
  return list_bytes;
}

void RecordCopier::Send(size_t begin, size_t end) {
  if (device_ != host_)
    stream_->Copy(CopyKind::kHostToDevice, device_ + begin, host_ + begin, end - begin);
}

RowList RecordCopier::DeviceList(size_t first, size_t count) const {
  return {.indices = reinterpret_cast<const int64_t*>(device_) + first,
          .count = static_cast<int64_t>(count)};
}

absl::StatusOr<std::byte*> RecordCopier::Download(absl::Span<const int64_t> addresses,
                                                  size_t slot_size) {
  const size_t size = addresses.size() * slot_size;
  LARDER_ASSIGN_OR_RETURN(const size_t offset, Stage(addresses.size(), size));
  if (size == 0) return host_;
  std::ranges::copy(addresses, reinterpret_cast<int64_t*>(host_));
  Send(0, addresses.size() * sizeof(int64_t));
  memory_.kernels->SwapOut(*stream_, DeviceList(0, addresses.size()), device_ + offset, slot_size);
  if (device_ != host_)
    stream_->Copy(CopyKind::kDeviceToHost, host_ + offset, device_ + offset, size);
  LARDER_RETURN_IF_ERROR(stream_->Synchronize());
  return host_ + offset;
}

absl::Status RecordCopier::Upload(
    absl::Span<const Transfer> transfers,
    absl::FunctionRef<absl::Status(absl::Span<const Transfer>)> fill) {
  if (memory_.is_host()) return fill(transfers);
  size_t count = 0;
  size_t bytes = 0;
  for (const Transfer& transfer : transfers) {
    count += transfer.rows.size();
    bytes += Aligned(transfer.rows.size() * SlotSizeOf(*transfer.store));
  }
  if (count == 0) return absl::OkStatus();
  // Consecutive slots, as of a resident table, take one copy and no memory on the device.
  const size_t slot_size = SlotSizeOf(*transfers.front().store);
  const auto has_gap = [&](const RowRef& a, const RowRef& b) {
    return b.data != a.data + slot_size;
  };
  const absl::Span<RowRef> first = transfers.front().rows;
  const bool consecutive =
      first.size() == count && std::ranges::adjacent_find(first, has_gap) == first.end();
  LARDER_ASSIGN_OR_RETURN(size_t offset, Stage(count, bytes, /*on_device=*/!consecutive));
  staged_rows_.clear();
  staged_rows_.reserve(count);
  for (const Transfer& transfer : transfers) {
    for (const RowRef& row : transfer.rows) {
      reinterpret_cast<int64_t*>(host_)[staged_rows_.size()] = AddressOf(row.data);
      staged_rows_.push_back(
          {row.id, host_ + std::exchange(offset, offset + SlotSizeOf(*transfer.store))});
    }
    offset = Aligned(offset);
  }

  absl::Status status;
  staged_transfers_.clear();
  // The list of addresses is sent with the first group.
  for (size_t i = 0, next = 0, sent = 0; next < count; ++i) {
    if (transfers[i].rows.empty()) continue;
    staged_transfers_.push_back(
        {transfers[i].store, {&staged_rows_[next], transfers[i].rows.size()}});
    next += transfers[i].rows.size();
    const size_t end = next == count ? offset : staged_rows_[next].data - host_;
    if (next < count && end - sent < kBytesPerCopy) continue;
    status = fill(staged_transfers_);
    if (!status.ok()) break;
    if (consecutive) {
      stream_->Copy(CopyKind::kHostToDevice, first[0].data, staged_rows_[0].data,
                    count * slot_size);
      break;
    }
    Send(std::exchange(sent, end), end);
    for (const auto& [store, rows] : staged_transfers_) {
      memory_.kernels->SwapIn(*stream_, device_ + (rows.front().data - host_),
                              DeviceList(rows.data() - staged_rows_.data(), rows.size()),
                              SlotSizeOf(*store));
    }
    staged_transfers_.clear();
  }
  status.Update(stream_->Synchronize());  // Also after a failed read: work may be queued.
  for (const RowRef* staged = staged_rows_.data(); const Transfer& transfer : transfers) {
    for (RowRef& row : transfer.rows) row.found = (staged++)->found;
  }
  return status;
}

absl::Status RecordCopier::Load(absl::Span<const Transfer> transfers, ThreadPool* pool) {
  return Upload(transfers, [&](absl::Span<const Transfer> group) {
    pieces_.clear();
    for (const auto& [store, rows] : group) {
      const size_t pieces = pool == nullptr ? 1 : CeilDiv(rows.size(), kRowsPerPiece);
      for (size_t first = 0; first < rows.size(); first += pieces_.back().rows.size())
        pieces_.push_back({store, rows.subspan(first, CeilDiv(rows.size(), pieces))});
    }
    return TryEach(pool, pieces_.size(),
                   [&](size_t i) { return pieces_[i].store->Read(pieces_[i].rows); });
  });
}

absl::Status RecordCopier::Save(const Transfer& transfer) {
  if (memory_.is_host()) return transfer.store->Write(transfer.rows);
  std::vector<int64_t> addresses;
  for (const RowRef& row : transfer.rows) addresses.push_back(AddressOf(row.data));
  const size_t slot_size = SlotSizeOf(*transfer.store);
  LARDER_ASSIGN_OR_RETURN(std::byte * next, Download(addresses, slot_size));
  staged_rows_.clear();
  for (const RowRef& row : transfer.rows)
    staged_rows_.push_back({row.id, std::exchange(next, next + slot_size)});
  return transfer.store->Write(staged_rows_);
}

absl::Status RecordCopier::CopyIn(absl::Span<const RowRef> rows,
                                  absl::Span<const int64_t> addresses, RowStore& store) {
  std::vector<RowRef> slots;
  for (const int64_t address : addresses) slots.push_back({.data = HostPointer(address)});
  return Upload({{&store, absl::MakeSpan(slots)}}, [&](absl::Span<const Transfer> group) {
    for (size_t i = 0; i < rows.size(); ++i)
      std::copy_n(rows[i].data, store.schema().record_size(), group.front().rows[i].data);
    return absl::OkStatus();
  });
}

absl::Status RecordCopier::CopyOut(absl::Span<const int64_t> addresses,
                                   absl::Span<const RowRef> rows, RowStore& store) {
  const std::byte* staged = nullptr;
  const size_t slot_size = SlotSizeOf(store);
  if (!memory_.is_host()) {
    LARDER_ASSIGN_OR_RETURN(staged, Download(addresses, slot_size));
  }
  for (size_t i = 0; i < rows.size(); ++i)
    std::copy_n(staged != nullptr ? staged + i * slot_size : HostPointer(addresses[i]),
                store.schema().record_size(), rows[i].data);
  return absl::OkStatus();
}

absl::Status RecordCopier::Pack(absl::Span<const int64_t> addresses, std::byte* to,
                                size_t slot_size) {
  if (memory_.is_host()) {
    for (const int64_t address : addresses) to = std::copy_n(HostPointer(address), slot_size, to);
    return absl::OkStatus();
  }
  for (size_t first = 0, step = kBytesPerCopy / (slot_size + 1) + 1; first < addresses.size();
       first += step) {
    const absl::Span<const int64_t> piece = addresses.subspan(first, step);
    LARDER_ASSIGN_OR_RETURN(const std::byte* const staged, Download(piece, slot_size));
    stream_->Copy(CopyKind::kHostToDevice, to + first * slot_size, staged,
                  piece.size() * slot_size);
    LARDER_RETURN_IF_ERROR(stream_->Synchronize());
  }
  return absl::OkStatus();
}

}  // namespace larder::ps
