#include "flow/model/tables/quantized_store.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "base/status.h"
#include "ps/store/extent_reader.h"

namespace larder {
namespace {

using graph::QuantizedRows;

// Rows with consecutive ids, whose bytes are read together.
struct IdRun {
  absl::Span<const ps::RowRef> rows;
  // For each part, the address of its byte BeginOf(first id).
  QuantizedRows::RowParts parts = {};
};

class QuantizedStore final : public ps::RowStore {
 public:
  // A part has no reader if it is in memory or absent.
  using Readers = std::array<std::optional<ps::ExtentReader>, 3>;

  QuantizedStore(ps::TableSchema schema, QuantizedRows rows, Readers readers)
      : RowStore(std::move(schema)), rows_(std::move(rows)), readers_(std::move(readers)) {}

  absl::Status Read(absl::Span<ps::RowRef> rows) override {
    std::vector<IdRun> runs = FindRuns(rows);
    std::array<std::vector<std::byte>, 3> buffers;
    absl::Status status;
    for (size_t part = 0; part < buffers.size(); ++part)
      status.Update(Fetch(part, runs, buffers[part]));
    // A write changes a file's modification time before its bytes, so this check comes last.
    LARDER_RETURN_IF_ERROR(CheckUnchanged());
    LARDER_RETURN_IF_ERROR(status);
    for (const IdRun& run : runs) {
      for (const ps::RowRef& row : run.rows) {
        QuantizedRows::RowParts from = run.parts;
        for (size_t i = 0; i < from.size(); ++i)
          from[i] += rows_.parts[i].BeginOf(row.id) - rows_.parts[i].BeginOf(run.rows[0].id);
        rows_.Pack(row.id, from, row.data);
      }
    }
    return absl::OkStatus();
  }

  bool reads_wait() const override {
    return std::ranges::any_of(readers_,
                               [](const auto& reader) { return reader && reader->reads_wait(); });
  }

  absl::Status CheckUnchanged() const override {
    const File* checked = nullptr;
    for (const std::optional<ps::ExtentReader>& reader : readers_) {
      if (!reader.has_value() || &reader->file() == checked) continue;
      checked = &reader->file();
      LARDER_RETURN_IF_ERROR(checked->CheckUnmodified());
    }
    return absl::OkStatus();
  }

  const void* origin() const override {
    const void* shared = nullptr;
    for (const std::optional<ps::ExtentReader>& reader : readers_) {
      if (!reader.has_value()) continue;
      if (shared != nullptr && shared != &reader->file()) return this;
      shared = &reader->file();
    }
    return shared;
  }

 private:
  // Also sets each row's `found`.
  std::vector<IdRun> FindRuns(absl::Span<ps::RowRef> rows) const {
    std::vector<IdRun> runs;
    for (size_t i = 0; i < rows.size(); ++i) {
      rows[i].found = schema().Admits(rows[i].id);
      if (!rows[i].found) continue;
      if (i > 0 && rows[i - 1].found && rows[i - 1].id + 1 == rows[i].id) {
        runs.back().rows = {runs.back().rows.data(), runs.back().rows.size() + 1};
      } else {
        runs.push_back({.rows = rows.subspan(i, 1)});
      }
    }
    return runs;
  }

  // Points each run at its bytes of one part, which are read into `buffer` if they are in a file.
  absl::Status Fetch(size_t index, std::vector<IdRun>& runs, std::vector<std::byte>& buffer) const {
    const QuantizedRows::Part& part = rows_.parts[index];
    const auto begin_of = [&](const IdRun& run) { return part.BeginOf(run.rows.front().id); };
    const auto size_of = [&](const IdRun& run) -> size_t {
      return part.EndOf(run.rows.back().id + 1) - begin_of(run);
    };
    if (!readers_[index].has_value()) {
      if (part.row_size == 0) return absl::OkStatus();
      const auto* bytes = reinterpret_cast<const std::byte*>(part.array.bytes->data());
      for (IdRun& run : runs) run.parts[index] = bytes + begin_of(run);
      return absl::OkStatus();
    }
    size_t total = 0;
    for (const IdRun& run : runs) total += size_of(run);
    buffer.resize(total);
    const size_t longest = readers_[index]->max_extent_size();
    std::vector<ps::Extent> extents;
    std::byte* next = buffer.data();
    for (IdRun& run : runs) {
      run.parts[index] = next;
      const size_t size = size_of(run);
      for (size_t done = 0; done < size; done += longest) {
        extents.push_back({part.array.offset + begin_of(run) + static_cast<int64_t>(done),
                           std::min(longest, size - done), next + done});
      }
      next += size;
    }
    return readers_[index]->Read(extents);
  }

  const QuantizedRows rows_;
  const Readers readers_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<ps::RowStore>> OpenQuantizedStore(ps::TableSchema schema,
                                                                 QuantizedRows rows,
                                                                 bool direct_io) {
  LARDER_RETURN_IF_ERROR(schema.Validate());
  QuantizedStore::Readers readers;
  for (size_t i = 0; i < readers.size(); ++i) {
    graph::Weight& array = rows.parts[i].array;
    if (array.file == nullptr) continue;
    if (rows.parts[i].row_stride > 0) {
      LARDER_ASSIGN_OR_RETURN(
          readers[i], ps::ExtentReader::Create(array.file, direct_io, /*use_io_uring=*/true));
      continue;
    }
    // The one number that all rows share is read now, and not for each row.
    std::string bytes(array.size, '\0');
    LARDER_RETURN_IF_ERROR(array.Read(bytes.data()));
    array.bytes = std::make_shared<const std::string>(std::move(bytes));
  }
  return std::make_shared<QuantizedStore>(std::move(schema), std::move(rows), std::move(readers));
}

}  // namespace larder
