#include "ps/store/valkey/layout.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "ps/store/generations/layer.h"
#include "ps/store/valkey/bucket_rows.h"
#include "ps/store/valkey/chunk_rows.h"

namespace larder::ps::valkey {
namespace {

constexpr int64_t kMaxBuckets = int64_t{1} << 26;

std::string BucketsNote(size_t table) { return absl::StrCat("store.buckets.", table); }
std::string ChunkRowsNote(size_t table) { return absl::StrCat("store.chunk_rows.", table); }

// The note's number if it is from 1 to `limit`, and otherwise 0.
int64_t CountInNote(const Generation& generation, std::string_view key, int64_t limit) {
  int64_t count = 0;
  const bool parsed = absl::SimpleAtoi(generation.spec.Note(key), &count);
  return parsed && count >= 1 && count <= limit ? count : 0;
}

}  // namespace

std::string KeyPrefix(const Generation& generation) {
  return absl::StrCat("larder:", generation.name(), ":", absl::Hex(generation.stamp), ":");
}

void PlanLayout(Generation& generation) {
  const std::vector<TableSchema> tables = StoredTables(generation);
  for (size_t i = 0; i < tables.size(); ++i) {
    const TableSchema& table = tables[i];
    // The spec may be a copy of another generation's, notes included.
    generation.spec.notes.erase(BucketsNote(i));
    generation.spec.notes.erase(ChunkRowsNote(i));
    // Only a Draft, which is resumable, writes a dense table in any order and more than once.
    if (!table.keyed && !generation.resumable && table.byte_size() > 0) {
      generation.format = std::max(generation.format, 2);
      generation.spec.notes[ChunkRowsNote(i)] = absl::StrCat(ChunkRows::PlanRowsPerChunk(table));
      continue;
    }
    const int64_t bytes = table.byte_size() + table.rows * int64_t{sizeof(int64_t)};
    generation.spec.notes[BucketsNote(i)] =
        absl::StrCat(std::clamp(bytes / kBytesPerKey, kMinKeys, kMaxBuckets));
  }
}

absl::StatusOr<std::vector<std::shared_ptr<TableRows>>> OpenTableRows(
    const Generation& generation, const std::shared_ptr<Client>& client) {
  using Check = BucketRows::Check;
  Check check = Check::kExists;
  if (generation.published) check = generation.layer_count() > 0 ? Check::kWhole : Check::kSealed;
  std::vector<std::shared_ptr<TableRows>> tables;
  for (const TableSchema& schema : StoredTables(generation)) {
    const size_t i = tables.size();
    std::string prefix = absl::StrCat(KeyPrefix(generation), i, ":");
    if (const int64_t buckets = CountInNote(generation, BucketsNote(i), kMaxBuckets)) {
      tables.push_back(
          std::make_shared<BucketRows>(schema, client, std::move(prefix), buckets, check));
      continue;
    }
    const int64_t rows_per_chunk = CountInNote(generation, ChunkRowsNote(i), schema.rows);
    if (rows_per_chunk == 0 || schema.keyed || schema.record_size() == 0)
      return absl::DataLossError("its manifest does not say where the rows are");
    tables.push_back(
        std::make_shared<ChunkRows>(schema, client, std::move(prefix), rows_per_chunk));
  }
  return tables;
}

}  // namespace larder::ps::valkey
