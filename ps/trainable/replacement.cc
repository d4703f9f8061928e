#include "ps/trainable/replacement.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/path.h"
#include "base/status.h"
#include "ps/trainable/working_tables.h"

namespace larder::ps {
namespace {

auto ScanOf(std::shared_ptr<RowStore> store) {
  return [store = std::move(store)](RowStore::Visit visit) { return store->Scan(visit); };
}

// Returns the records of `block` that belong to the shard `to`, under their slots there.
std::vector<RowRef> Reshard(absl::Span<const RowRef> block, const Shard& from, const Shard& to) {
  std::vector<RowRef> kept;
  for (const RowRef& row : block) {
    const Shard::Place place = to.PlaceOf(from.IdOf(row.id));
    if (place.shard == to.index) kept.push_back({place.slot, row.data, row.found});
  }
  return kept;
}

// Writes the rows of `block` with the initial optimizer state.
absl::Status WriteWithNewState(const TableDescription& table, absl::Span<const RowRef> block,
                               RowStore& store) {
  const TableSchema& schema = store.schema();
  if (schema.state_width == 0) return store.Write(block);
  std::vector<std::byte> buffer(block.size() * schema.record_size());
  std::vector<RowRef> records(block.size());
  for (size_t i = 0; i < block.size(); ++i) {
    records[i] = {block[i].id, buffer.data() + i * schema.record_size()};
    std::copy_n(block[i].data, schema.row_size(), records[i].data);
    FillInitialState(table, records[i].data);
  }
  return store.Write(records);
}

}  // namespace

void Replacement::AddPart(const Shard& shard, std::shared_ptr<RowStore> records) {
  parts.push_back({.shard = shard, .scan = ScanOf(std::move(records))});
}

std::string PathOf(const CheckpointRef& checkpoint) {
  return absl::StrCat(checkpoint.folder, "/", checkpoint.name);
}

absl::Status BlameTable(const TableDescription& table, const absl::Status& status) {
  return status.ok() ? status : Annotate(status, absl::StrCat("table '", table.name, "'"));
}

absl::StatusOr<Replacement> ReplacementFromSaved(std::string_view bytes, const Shard& shard,
                                                 const std::string& folder) {
  LARDER_ASSIGN_OR_RETURN(const std::vector<SavedTable> shards, DecodeSavedTable(bytes));
  Replacement replacement{.description = shards.front().description};
  for (const SavedTable& saved : shards) {
    if (shards.size() == shard.count && saved.description.shard != shard) continue;
    Replacement::Part& part = replacement.parts.emplace_back();
    part = {.shard = saved.description.shard, .checkpoint = saved.checkpoint};
    if (part.checkpoint.name.empty()) {
      part.scan = [saved](RowStore::Visit visit) { return saved.Scan(visit); };
    } else if (!folder.empty() && Exists(PathOf({folder, part.checkpoint.name}))) {
      part.checkpoint.folder = folder;
    } else if (!Exists(PathOf(part.checkpoint))) {
      return absl::NotFoundError(
          absl::StrCat("its rows were saved in ", PathOf(part.checkpoint),
                       ", which is gone; if the folder has moved, give the table its new path"));
    }
  }
  return replacement;
}

absl::Status CheckHolds(const CheckpointRef& checkpoint, const TableSchema* stored,
                        const TableDescription& table) {
  if (stored != nullptr && stored->HasLayoutOf(table.schema())) return absl::OkStatus();
  return BlameTable(table, absl::DataLossError(PathOf(checkpoint) + " holds other tables"));
}

absl::Status OpenCheckpoints(absl::Span<Replacement> replacements) {
  std::map<std::string, std::vector<std::shared_ptr<RowStore>>> opened;
  for (Replacement& each : replacements) {
    for (Replacement::Part& part : each.parts) {
      const CheckpointRef& checkpoint = part.checkpoint;
      if (checkpoint.name.empty()) continue;
      std::vector<std::shared_ptr<RowStore>>& stores = opened[PathOf(checkpoint)];
      if (stores.empty()) {
        LARDER_ASSIGN_OR_RETURN(stores, OpenCheckpoint(PathOf(checkpoint)));
      }
      TableDescription saved = each.description;
      saved.shard = part.shard;
      LARDER_RETURN_IF_ERROR(CheckHolds(
          checkpoint,
          checkpoint.table < stores.size() ? &stores[checkpoint.table]->schema() : nullptr, saved));
      part.scan = ScanOf(stores[checkpoint.table]);
    }
  }
  return absl::OkStatus();
}

absl::Status CopyRecords(const Replacement& replacement, const std::function<bool()>& interrupted,
                         RowStore& store) {
  const TableDescription& table = replacement.description;
  for (const Replacement::Part& part : replacement.parts) {
    const absl::Status status = part.scan([&](absl::Span<const RowRef> block) {
      if (interrupted && interrupted())
        return absl::CancelledError("copying its rows was interrupted");
      std::vector<RowRef> kept;
      if (part.shard != table.shard) block = kept = Reshard(block, part.shard, table.shard);
      return replacement.keeps_state ? store.Write(block) : WriteWithNewState(table, block, store);
    });
    LARDER_RETURN_IF_ERROR(BlameTable(table, status));
  }
  return absl::OkStatus();
}

}  // namespace larder::ps
