#include "ps/store/rocksdb/format1.h"

#include <endian.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/path.h"
#include "base/status.h"
#include "ps/store/flat/flat_tables.h"
#include "rocksdb/cache.h"
#include "rocksdb/db.h"
#include "rocksdb/filter_policy.h"
#include "rocksdb/table.h"

namespace larder::ps {
namespace {

// This bounds a database's memory whatever its size.
constexpr size_t kBlockCacheBytes = size_t{32} << 20;
// The share of the block cache for indexes and filters. Hot rows are in the row cache instead.
constexpr double kIndexShare = 0.875;
// As many as RocksDB looks up together.
constexpr size_t kKeysPerRead = 32;
constexpr std::string_view kStateKey("\0\0\0\0", 4);

class Key {
 public:
  static constexpr size_t kSize = 12;

  Key() = default;
  Key(size_t table, int64_t id) {
    const uint32_t prefix = htobe32(static_cast<uint32_t>(table + 1));
    const uint64_t suffix = htobe64(static_cast<uint64_t>(id));
    std::memcpy(bytes_.data(), &prefix, sizeof(prefix));
    std::memcpy(bytes_.data() + sizeof(prefix), &suffix, sizeof(suffix));
  }

  static int64_t IdOf(const rocksdb::Slice& key) {
    uint64_t suffix = 0;
    std::memcpy(&suffix, key.data() + kSize - sizeof(suffix), sizeof(suffix));
    return static_cast<int64_t>(be64toh(suffix));
  }

  rocksdb::Slice slice() const { return {bytes_.data(), kSize}; }

 private:
  std::array<char, kSize> bytes_{};
};

absl::Status StatusFrom(const rocksdb::Status& status, std::string_view folder) {
  if (status.ok()) return absl::OkStatus();
  std::string message = absl::StrCat(folder, ": ", status.ToString());
  std::ranges::replace(message, '\n', ' ');
  if (status.IsCorruption() || status.IsPathNotFound() || status.IsNotFound())
    return absl::DataLossError(message);
  return absl::UnavailableError(message);
}

absl::StatusOr<std::shared_ptr<rocksdb::DB>> OpenDatabase(const std::string& folder, int max_files,
                                                          bool direct_io) {
  rocksdb::BlockBasedTableOptions table;
  table.block_cache = rocksdb::NewLRUCache(kBlockCacheBytes, /*num_shard_bits=*/-1,
                                           /*strict_capacity_limit=*/false, kIndexShare);
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(/*bits_per_key=*/10));
  table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  table.partition_filters = true;
  table.cache_index_and_filter_blocks = true;

  rocksdb::Options options;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  options.max_open_files = max_files;
  options.table_cache_numshardbits = 2;  // Each shard rounds its share of the files up.
  options.max_file_opening_threads = 1;
  options.use_direct_reads = direct_io;
  options.info_log_level = rocksdb::WARN_LEVEL;
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  std::unique_ptr<rocksdb::DB> db;
  LARDER_RETURN_IF_ERROR(StatusFrom(rocksdb::DB::OpenForReadOnly(options, folder, &db), folder));
  return std::shared_ptr<rocksdb::DB>(std::move(db));
}

class Format1Table final : public RowStore {
 public:
  Format1Table(TableSchema schema, size_t index, std::shared_ptr<rocksdb::DB> db)
      : RowStore(std::move(schema)), index_(index), db_(std::move(db)) {}

  absl::Status Read(absl::Span<RowRef> rows) override {
    for (size_t first = 0; first < rows.size(); first += kKeysPerRead)
      LARDER_RETURN_IF_ERROR(ReadGroup(rows.subspan(first, kKeysPerRead)));
    return absl::OkStatus();
  }

  absl::Status Scan(Visit visit) override {
    const Key end(index_ + 1, 0);
    const rocksdb::Slice end_slice = end.slice();
    rocksdb::ReadOptions options;
    options.iterate_upper_bound = &end_slice;
    options.fill_cache = false;
    const std::unique_ptr<rocksdb::Iterator> next(db_->NewIterator(options));
    const size_t size = schema().record_size();
    std::vector<std::byte> records(rows_per_block() * size);
    std::vector<RowRef> block;
    for (next->Seek(Key(index_, 0).slice()); next->Valid(); next->Next()) {
      if (next->key().size() != Key::kSize)
        return absl::DataLossError(db_->GetName() + ": a key is not Larder's");
      block.push_back({Key::IdOf(next->key()), records.data() + block.size() * size, true});
      LARDER_RETURN_IF_ERROR(Copy(next->value(), block.back()));
      if (block.size() == rows_per_block()) LARDER_RETURN_IF_ERROR(visit(std::exchange(block, {})));
    }
    LARDER_RETURN_IF_ERROR(StatusFrom(next->status(), db_->GetName()));
    return block.empty() ? absl::OkStatus() : visit(block);
  }

 private:
  absl::Status ReadGroup(absl::Span<RowRef> group) const {
    std::array<Key, kKeysPerRead> keys;
    std::array<rocksdb::Slice, kKeysPerRead> slices;
    std::array<rocksdb::PinnableSlice, kKeysPerRead> values;
    std::array<rocksdb::Status, kKeysPerRead> statuses;
    for (size_t i = 0; i < group.size(); ++i) {
      keys[i] = Key(index_, group[i].id);
      slices[i] = keys[i].slice();
    }
    db_->MultiGet(rocksdb::ReadOptions(), db_->DefaultColumnFamily(), group.size(), slices.data(),
                  values.data(), statuses.data());
    for (size_t i = 0; i < group.size(); ++i) {
      group[i].found = statuses[i].ok();
      if (statuses[i].IsNotFound()) continue;
      LARDER_RETURN_IF_ERROR(StatusFrom(statuses[i], db_->GetName()));
      LARDER_RETURN_IF_ERROR(Copy(values[i], group[i]));
    }
    return absl::OkStatus();
  }

  absl::Status Copy(const rocksdb::Slice& value, const RowRef& row) const {
    if (value.size() != schema().record_size()) {
      return absl::DataLossError(absl::StrCat(db_->GetName(), ": row ", row.id, " has ",
                                              value.size(), " bytes, not ",
                                              schema().record_size()));
    }
    std::copy_n(value.data(), value.size(), reinterpret_cast<char*>(row.data));
    return absl::OkStatus();
  }

  const size_t index_;
  const std::shared_ptr<rocksdb::DB> db_;
};

}  // namespace

bool HoldsFormat1(const std::string& folder) { return Exists(folder + "/CURRENT"); }

absl::StatusOr<std::vector<std::shared_ptr<RowStore>>> OpenFormat1(
    const std::string& folder, const std::vector<TableSchema>& schemas, int max_files,
    bool direct_io) {
  LARDER_ASSIGN_OR_RETURN(const auto db, OpenDatabase(folder, max_files, direct_io));
  std::vector<std::shared_ptr<RowStore>> tables;
  for (const TableSchema& schema : schemas)
    tables.push_back(std::make_shared<Format1Table>(schema, tables.size(), db));
  return tables;
}

absl::Status ConvertFormat1(const std::string& folder, const std::vector<TableSchema>& schemas,
                            size_t groups) {
  LARDER_ASSIGN_OR_RETURN(const auto db,
                          OpenDatabase(folder, kFormat1MinFiles, /*direct_io=*/false));
  LARDER_ASSIGN_OR_RETURN(
      const std::unique_ptr<FlatTables> flat,
      FlatTables::Create(folder, schemas, {.mode = FlatOptions::Mode::kLoad, .groups = groups}));
  // A copy that ran out of room must not leave the disk full.
  const absl::Cleanup remove_failed_copy = [&] { flat->RemoveIfNeverFlushed(); };
  for (size_t i = 0; i < schemas.size(); ++i) {
    LARDER_RETURN_IF_ERROR(Format1Table(schemas[i], i, db).Scan([&](absl::Span<const RowRef> rows) {
      return flat->Write(i, rows);
    }));
  }
  std::string state;
  const rocksdb::Status status = db->Get(rocksdb::ReadOptions(), kStateKey, &state);
  if (!status.IsNotFound()) LARDER_RETURN_IF_ERROR(StatusFrom(status, folder));
  return flat->Flush(state);
}

}  // namespace larder::ps
