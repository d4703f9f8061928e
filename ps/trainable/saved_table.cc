#include "ps/trainable/saved_table.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "ps/store/flat/crc32c.h"
#include "ps/store/generations/manifest.h"
#include "ps/trainable/run_folder.h"

namespace larder::ps {
namespace {

constexpr int kSavedFormat = 2;
constexpr size_t kSavedBlockBytes = size_t{1} << 20;

void AppendNumber(int64_t number, std::string& bytes) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof(number));
}

int64_t NumberAt(const char* bytes) {
  int64_t number = 0;
  std::memcpy(&number, bytes, sizeof(number));
  return number;
}

std::string ManifestOf(const SavedTable& saved) {
  const TableDescription& table = saved.description;
  Generation manifest;
  manifest.spec.tables = {table.schema()};
  manifest.spec.tables.front().rows = table.rows.value_or(0);
  const bool fits_format_1 = table.shard.count == 1 && table.state.kind <= Optimizer::Kind::kAdam;
  auto& notes = manifest.spec.notes;
  // Nine digits identify a float.
  notes = {{"saved_table", absl::StrCat(fits_format_1 ? 1 : kSavedFormat)},
           {"seed", absl::StrCat(table.initial.seed)},
           {"scale", absl::StrFormat("%.9g", table.initial.scale)},
           {"optimizer", absl::StrCat(static_cast<int>(table.state.kind))},
           {"initial_state", absl::StrFormat("%.9g", table.state.initial_value)},
           {"steps", absl::StrCat(table.steps)},
           {"records_crc32c", absl::StrCat(Crc32c(0, saved.records.data(), saved.records.size()))}};
  if (table.initial.zero_id) notes["zero_id"] = absl::StrCat(*table.initial.zero_id);
  if (table.shard.count > 1) {
    notes["shard"] = absl::StrCat(table.shard.index);
    notes["shards"] = absl::StrCat(table.shard.count);
    notes["records_size"] = absl::StrCat(saved.records.size());
  }
  if (!saved.checkpoint.name.empty()) {
    notes["folder"] = saved.checkpoint.folder;
    notes["checkpoint"] = saved.checkpoint.name;
    notes["checkpoint_table"] = absl::StrCat(saved.checkpoint.table);
  }
  return EncodeManifest(manifest);
}

std::string WithManifest(std::string records, const TableDescription& table,
                         const CheckpointRef& checkpoint) {
  const std::string manifest = ManifestOf({table, checkpoint, records});
  AppendNumber(std::ssize(manifest), records.append(manifest));
  return records;
}

// Cuts the records of earlier shards off `saved.records`. Returns false if a note is malformed.
bool ReadShardNotes(const GenerationSpec& spec, SavedTable& saved) {
  if (spec.Note("shards").empty()) return true;
  Shard& shard = saved.description.shard;
  size_t size = 0;
  if (!absl::SimpleAtoi(spec.Note("shard"), &shard.index) ||
      !absl::SimpleAtoi(spec.Note("shards"), &shard.count) || shard.index >= shard.count ||
      !absl::SimpleAtoi(spec.Note("records_size"), &size) || size > saved.records.size()) {
    return false;
  }
  saved.records.remove_prefix(saved.records.size() - size);
  return true;
}

// Returns false if a note is malformed.
bool ReadNotes(const GenerationSpec& spec, SavedTable& saved) {
  TableDescription& table = saved.description;
  const TableSchema& schema = spec.tables.front();
  table = {.name = schema.name, .width = schema.width};
  if (!schema.keyed) table.rows = schema.rows;
  if (int64_t id = 0; absl::SimpleAtoi(spec.Note("zero_id"), &id)) table.initial.zero_id = id;
  int kind = 0;
  if (!absl::SimpleAtoi(spec.Note("optimizer"), &kind) || kind < 0 ||
      kind > static_cast<int>(Optimizer::Kind::kRowWiseAdagrad)) {
    return false;
  }
  table.state.kind = static_cast<Optimizer::Kind>(kind);
  CheckpointRef& checkpoint = saved.checkpoint;
  checkpoint = {std::string(spec.Note("folder")), std::string(spec.Note("checkpoint"))};
  return ReadShardNotes(spec, saved) && absl::SimpleAtoi(spec.Note("seed"), &table.initial.seed) &&
         absl::SimpleAtof(spec.Note("scale"), &table.initial.scale) &&
         absl::SimpleAtof(spec.Note("initial_state"), &table.state.initial_value) &&
         absl::SimpleAtoi(spec.Note("steps"), &table.steps) &&
         (checkpoint.name.empty() ||
          (IsCheckpointName(checkpoint.name) &&
           absl::SimpleAtoi(spec.Note("checkpoint_table"), &checkpoint.table)));
}

size_t SavedRecordSize(const TableDescription& table) {
  return sizeof(int64_t) + table.schema().record_size();
}

absl::Status SavedTableIsDamaged() { return absl::DataLossError("the saved table is damaged"); }

absl::StatusOr<SavedTable> TakeLastShard(std::string_view& bytes) {
  if (bytes.size() < sizeof(int64_t)) return SavedTableIsDamaged();
  bytes.remove_suffix(sizeof(int64_t));
  const auto size = static_cast<uint64_t>(NumberAt(bytes.data() + bytes.size()));
  if (size > bytes.size()) return SavedTableIsDamaged();
  const std::string_view text = bytes.substr(bytes.size() - size);
  const absl::StatusOr<Generation> manifest = DecodeManifest(text);
  if (!manifest.ok()) return Annotate(manifest.status(), "the saved table");
  if (int format = 0;
      absl::SimpleAtoi(manifest->spec.Note("saved_table"), &format) && format > kSavedFormat) {
    return absl::FailedPreconditionError(
        absl::StrCat("the saved table has format ", format,
                     ", and this version of Larder reads formats up to ", kSavedFormat));
  }
  SavedTable saved{.records = bytes.substr(0, bytes.size() - size)};
  // Encoding the result again checks the schema and the records' checksum.
  if (manifest->spec.tables.size() != 1 || !ReadNotes(manifest->spec, saved) ||
      ManifestOf(saved) != text || saved.records.size() % SavedRecordSize(saved.description) != 0) {
    return SavedTableIsDamaged();
  }
  bytes.remove_suffix(size + saved.records.size());
  return saved;
}

}  // namespace

absl::Status SavedTable::Scan(RowStore::Visit visit) const {
  const size_t size = SavedRecordSize(description);
  std::vector<RowRef> block;
  for (size_t at = 0; at < records.size(); block.clear()) {
    for (; at < records.size() && block.size() * size < kSavedBlockBytes; at += size) {
      char* const record = const_cast<char*>(records.data() + at + sizeof(int64_t));
      block.push_back({NumberAt(&records[at]), reinterpret_cast<std::byte*>(record), true});
    }
    LARDER_RETURN_IF_ERROR(visit(block));
  }
  return absl::OkStatus();
}

std::string EncodeSavedTable(const TableDescription& table, const CheckpointRef& checkpoint) {
  return WithManifest("", table, checkpoint);
}

absl::StatusOr<std::string> EncodeSavedTable(const TableDescription& table, RowStore& written) {
  const size_t size = written.schema().record_size();
  std::string records;
  LARDER_RETURN_IF_ERROR(written.Scan([&](absl::Span<const RowRef> block) {
    for (const RowRef& row : block) {
      AppendNumber(row.id, records);
      records.append(reinterpret_cast<const char*>(row.data), size);
    }
    return absl::OkStatus();
  }));
  return WithManifest(std::move(records), table, {});
}

absl::StatusOr<std::vector<SavedTable>> DecodeSavedTable(std::string_view bytes) {
  std::vector<SavedTable> shards;
  do {
    LARDER_ASSIGN_OR_RETURN(shards.emplace_back(), TakeLastShard(bytes));
  } while (!bytes.empty());
  std::ranges::reverse(shards);
  TableDescription expected = shards.front().description;
  expected.shard = {0, static_cast<uint32_t>(shards.size())};
  for (const SavedTable& each : shards) {
    if (each.description != expected)
      return absl::DataLossError("the saved table lacks a shard, or its shards do not match");
    ++expected.shard.index;
  }
  return shards;
}

}  // namespace larder::ps
