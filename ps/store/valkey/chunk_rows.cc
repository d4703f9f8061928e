#include "ps/store/valkey/chunk_rows.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/numbers/rounding.h"
#include "base/status.h"

namespace larder::ps::valkey {

int64_t ChunkRows::PlanRowsPerChunk(const TableSchema& schema) {
  // The server's allocator rounds a string and its header up to a size class, such as 256 KiB.
  constexpr int64_t kHeaderBytes = 64;
  return std::clamp<int64_t>(
      (kBytesPerKey - kHeaderBytes) / static_cast<int64_t>(schema.record_size()), 1,
      CeilDiv(schema.rows, kMinKeys));
}

ChunkRows::ChunkRows(const TableSchema& schema, std::shared_ptr<Client> client, std::string prefix,
                     int64_t rows_per_chunk)
    : TableRows(schema, std::move(client), std::move(prefix), CeilDiv(schema.rows, rows_per_chunk)),
      rows_per_chunk_(rows_per_chunk) {}

absl::Status ChunkRows::Read(absl::Span<RowRef> rows) {
  const auto size = static_cast<int64_t>(schema().record_size());
  // Each command reads a run of consecutive ids in one chunk.
  KeyCommands commands;
  std::vector<absl::Span<RowRef>> runs;
  runs.reserve(rows.size());
  for (RowRef& row : rows) row.found = schema().Admits(row.id);
  for (int64_t count = 1; !rows.empty(); rows.remove_prefix(std::exchange(count, 1))) {
    if (!rows.front().found) continue;
    const int64_t id = rows.front().id;
    const int64_t at = id % rows_per_chunk_;
    const int64_t most = std::min({std::ssize(rows), rows_per_chunk_ - at, schema().rows - id});
    while (count < most && rows[count].id == id + count) ++count;
    const absl::AlphaNum first_byte(at * size);
    const absl::AlphaNum last_byte((at + count) * size - 1);
    std::array<std::string_view, 4> words = {"GETRANGE", "", first_byte.Piece(), last_byte.Piece()};
    AddCommand(commands, id / rows_per_chunk_, absl::MakeSpan(words));
    runs.push_back(rows.first(count));
  }
  return client().Run(commands, [&](size_t command, Reply reply) {
    std::string_view records = reply.text();
    if (records.size() != runs[command].size() * size) return RowsLost();
    for (const RowRef& row : runs[command]) {
      std::memcpy(row.data, records.data(), size);
      records.remove_prefix(size);
    }
    return absl::OkStatus();
  });
}

absl::Status ChunkRows::Write(absl::Span<const RowRef> rows) {
  LARDER_RETURN_IF_ERROR(CheckIds(rows));
  const std::scoped_lock lock(mutex_);
  KeyCommands commands;
  for (const RowRef& row : rows) {
    if (row.id < next_id_) {
      return absl::InvalidArgumentError(
          absl::StrCat("table '", schema().name, "': id ", row.id, " comes twice"));
    }
    if (row.id > next_id_) {
      return absl::FailedPreconditionError(absl::StrCat("table ", schema().ToString(), " has id ",
                                                        row.id, " where ", next_id_, " is due"));
    }
    partial_chunk_.append(reinterpret_cast<const char*>(row.data), schema().record_size());
    if (++next_id_ % rows_per_chunk_ != 0 && next_id_ != schema().rows) continue;
    std::array<std::string_view, 3> words = {"SET", "", partial_chunk_};
    AddCommand(commands, row.id / rows_per_chunk_, absl::MakeSpan(words));
    partial_chunk_.clear();
  }
  if (next_id_ == schema().rows) partial_chunk_.shrink_to_fit();
  return client().Run(commands);
}

absl::StatusOr<int64_t> ChunkRows::Count() {
  const std::scoped_lock lock(mutex_);
  int64_t bytes = std::ssize(partial_chunk_);
  LARDER_RETURN_IF_ERROR(ForEachKey({"STRLEN"}, {}, [&](size_t, Reply length) {
    bytes += length.integer();
    return absl::OkStatus();
  }));
  if (std::cmp_not_equal(bytes, next_id_ * schema().record_size())) return RowsLost();
  return next_id_;
}

}  // namespace larder::ps::valkey
