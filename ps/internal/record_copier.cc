#include "ps/internal/record_copier.h"

#include <algorithm>
#include <cstring>

#include "base/concurrency/try_each.h"
#include "base/numbers/rounding.h"
#include "base/status.h"

namespace larder::ps {
namespace {

// How many rows one thread reads from one store in a call: enough to keep a disk's queue full.
constexpr size_t kRowsPerPiece = 1024;
// Enough to use a bus well, and little enough that reading and copying overlap.
constexpr size_t kBytesPerCopy = size_t{384} << 10;

size_t Aligned(size_t size) { return RoundUp(size, kPieceAlignment); }

std::byte* HostPointer(int64_t address) {
  return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

RowList RecordCopier::Staging::DeviceList(size_t first, size_t count) const {
  return {.indices = reinterpret_cast<const int64_t*>(device) + first,
          .count = static_cast<int64_t>(count)};
}

void RecordCopier::Staging::Send(size_t offset, size_t count) const {
  if (device != host) stream->Copy(CopyKind::kHostToDevice, device + offset, host + offset, count);
}

void RecordCopier::Staging::Fetch(size_t offset, size_t count) const {
  if (device != host) stream->Copy(CopyKind::kDeviceToHost, host + offset, device + offset, count);
}

RecordCopier::RecordCopier(TierMemory memory)
    : memory_(memory), host_staging_(memory.host_side()), device_staging_(memory) {}

absl::StatusOr<Stream*> RecordCopier::stream() {
  LARDER_RETURN_IF_ERROR(memory_.context->MakeCurrent());
  if (stream_ == nullptr) {
    LARDER_ASSIGN_OR_RETURN(stream_, memory_.context->CreateStream());
  }
  return stream_.get();
}

absl::StatusOr<RecordCopier::Staging> RecordCopier::Stage(size_t count, size_t record_bytes) {
  Staging staging{.records_offset = Aligned(count * sizeof(int64_t))};
  staging.size = staging.records_offset + record_bytes;
  LARDER_ASSIGN_OR_RETURN(staging.stream, stream());
  LARDER_ASSIGN_OR_RETURN(staging.host, host_staging_.Reserve(staging.size));
  staging.device = staging.host;
  if (memory_.kernels->computes_on_rows()) {
    LARDER_ASSIGN_OR_RETURN(staging.device, device_staging_.Reserve(staging.size));
  }
  return staging;
}

size_t RecordCopier::SlotSizeOf(const Transfer& transfer) const {
  return memory_.SlotSize(transfer.store->schema().record_size());
}

absl::Status RecordCopier::ReadStores(absl::Span<const Transfer> transfers, ThreadPool* pool) {
  pieces_.clear();
  for (const Transfer& transfer : transfers) {
    for (size_t i = 0; i < transfer.rows.size(); i += kRowsPerPiece) {
      pieces_.push_back({transfer.store, transfer.rows.subspan(i, kRowsPerPiece)});
    }
  }
  return TryEach(pool, pieces_.size(),
                 [&](size_t i) { return pieces_[i].store->Read(pieces_[i].rows); });
}

absl::Status RecordCopier::Load(absl::Span<const Transfer> transfers, ThreadPool* pool) {
  if (memory_.is_host()) return ReadStores(transfers, pool);
  size_t count = 0;
  size_t bytes = 0;
  for (const Transfer& transfer : transfers) {
    count += transfer.rows.size();
    bytes += Aligned(transfer.rows.size() * SlotSizeOf(transfer));
  }
  if (count == 0) return absl::OkStatus();
  LARDER_ASSIGN_OR_RETURN(const Staging staging, Stage(count, bytes));

  staged_rows_.resize(count);
  staged_transfers_.clear();
  size_t next = 0;
  size_t offset = staging.records_offset;
  for (const Transfer& transfer : transfers) {
    if (transfer.rows.empty()) continue;
    staged_transfers_.push_back({transfer.store, {&staged_rows_[next], transfer.rows.size()}});
    const size_t size = SlotSizeOf(transfer);
    for (const RowRef& row : transfer.rows) {
      staging.host_list()[next] = AddressOf(row.data);
      staged_rows_[next++] = {row.id, staging.host + offset};
      offset += size;
    }
    offset = Aligned(offset);
  }
  absl::Status status = ReadAndSend(staging, pool);
  status.Update(staging.stream->Synchronize());  // Also after a failed read: work may be queued.
  next = 0;
  for (const Transfer& transfer : transfers) {
    for (RowRef& row : transfer.rows) row.found = staged_rows_[next++].found;
  }
  return status;
}

absl::Status RecordCopier::ReadAndSend(const Staging& staging, ThreadPool* pool) {
  const auto offset_of = [&](size_t transfer) -> size_t {
    if (transfer == staged_transfers_.size()) return staging.size;
    return staged_transfers_[transfer].rows.front().data - staging.host;
  };
  size_t sent = 0;  // The list of addresses goes with the first piece.
  for (size_t begin = 0, end = 1; end <= staged_transfers_.size(); ++end) {
    if (end < staged_transfers_.size() && offset_of(end) - sent < kBytesPerCopy) continue;
    const auto piece = absl::MakeConstSpan(staged_transfers_).subspan(begin, end - begin);
    LARDER_RETURN_IF_ERROR(ReadStores(piece, pool));
    staging.Send(sent, offset_of(end) - sent);
    for (const Transfer& staged : piece) {
      memory_.kernels->SwapIn(
          *staging.stream, staging.device + (staged.rows.front().data - staging.host),
          staging.DeviceList(staged.rows.data() - staged_rows_.data(), staged.rows.size()),
          SlotSizeOf(staged));
    }
    sent = offset_of(end);
    begin = end;
  }
  return absl::OkStatus();
}

absl::Status RecordCopier::Save(const Transfer& transfer) {
  if (memory_.is_host()) return transfer.store->Write(transfer.rows);
  const size_t count = transfer.rows.size();
  const size_t size = SlotSizeOf(transfer);
  LARDER_ASSIGN_OR_RETURN(const Staging staging, Stage(count, count * size));
  staged_rows_.resize(count);
  for (size_t i = 0; i < count; ++i) {
    staging.host_list()[i] = AddressOf(transfer.rows[i].data);
    staged_rows_[i] = {transfer.rows[i].id, staging.host + staging.records_offset + i * size};
  }
  LARDER_RETURN_IF_ERROR(Gather(staging, count, size));
  return transfer.store->Write(staged_rows_);
}

absl::Status RecordCopier::CopyIn(absl::Span<const RowRef> rows,
                                  absl::Span<const int64_t> addresses, size_t size) {
  if (rows.empty() || size == 0) return absl::OkStatus();
  if (memory_.is_host()) {
    for (size_t i = 0; i < rows.size(); ++i)
      std::memcpy(HostPointer(addresses[i]), rows[i].data, size);
    return absl::OkStatus();
  }
  const size_t slot_size = memory_.SlotSize(size);
  LARDER_ASSIGN_OR_RETURN(const Staging staging, Stage(rows.size(), rows.size() * slot_size));
  std::ranges::copy(addresses, staging.host_list());
  for (size_t i = 0; i < rows.size(); ++i) {
    std::memcpy(staging.host + staging.records_offset + i * slot_size, rows[i].data, size);
  }
  staging.Send(0, staging.size);
  memory_.kernels->SwapIn(*staging.stream, staging.device + staging.records_offset,
                          staging.DeviceList(0, rows.size()), slot_size);
  return staging.stream->Synchronize();
}

absl::Status RecordCopier::CopyOut(absl::Span<const int64_t> addresses,
                                   absl::Span<const RowRef> rows, size_t size) {
  if (rows.empty() || size == 0) return absl::OkStatus();
  if (memory_.is_host()) {
    for (size_t i = 0; i < rows.size(); ++i)
      std::memcpy(rows[i].data, HostPointer(addresses[i]), size);
    return absl::OkStatus();
  }
  const size_t slot_size = memory_.SlotSize(size);
  LARDER_ASSIGN_OR_RETURN(const Staging staging, Stage(rows.size(), rows.size() * slot_size));
  std::ranges::copy(addresses, staging.host_list());
  LARDER_RETURN_IF_ERROR(Gather(staging, rows.size(), slot_size));
  for (size_t i = 0; i < rows.size(); ++i) {
    std::memcpy(rows[i].data, staging.host + staging.records_offset + i * slot_size, size);
  }
  return absl::OkStatus();
}

absl::Status RecordCopier::Pack(absl::Span<const int64_t> addresses, std::byte* to,
                                size_t slot_size) {
  for (size_t first = 0; first < addresses.size() && slot_size > 0;) {
    const absl::Span<const int64_t> piece = addresses.subspan(first, kBytesPerCopy / slot_size + 1);
    first += piece.size();
    if (memory_.is_host()) {
      for (const int64_t address : piece) to = std::copy_n(HostPointer(address), slot_size, to);
      continue;
    }
    const size_t size = piece.size() * slot_size;
    LARDER_ASSIGN_OR_RETURN(const Staging staging, Stage(piece.size(), size));
    std::ranges::copy(piece, staging.host_list());
    LARDER_RETURN_IF_ERROR(Gather(staging, piece.size(), slot_size));
    staging.stream->Copy(CopyKind::kHostToDevice, std::exchange(to, to + size),
                         staging.host + staging.records_offset, size);
    LARDER_RETURN_IF_ERROR(staging.stream->Synchronize());
  }
  return absl::OkStatus();
}

absl::Status RecordCopier::Gather(const Staging& staging, size_t count, size_t slot_size) const {
  staging.Send(0, count * sizeof(int64_t));
  memory_.kernels->SwapOut(*staging.stream, staging.DeviceList(0, count),
                           staging.device + staging.records_offset, slot_size);
  staging.Fetch(staging.records_offset, count * slot_size);
  return staging.stream->Synchronize();
}

}  // namespace larder::ps
