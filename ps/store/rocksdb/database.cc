#include "ps/store/rocksdb/database.h"

#include <endian.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "ps/store/rocksdb/written_filter.h"
#include "rocksdb/cache.h"
#include "rocksdb/db.h"
#include "rocksdb/filter_policy.h"
#include "rocksdb/listener.h"
#include "rocksdb/memtablerep.h"
#include "rocksdb/table.h"
#include "rocksdb/utilities/checkpoint.h"

namespace larder::ps {
namespace {

// With two write buffers, these bound a database's memory whatever its size.
constexpr size_t kBlockCacheBytes = size_t{32} << 20;
constexpr size_t kWriteBufferBytes = size_t{24} << 20;
// The share of the block cache for indexes and filters. Hot rows are in the row cache instead.
constexpr double kIndexShare = 0.875;
// How many flushed files pile up before they are merged. A read must consult each such file. A bulk
// load of random keys rewrites all its data at every merge, so it merges rarely.
constexpr int kFilesPerMerge = 4;
constexpr int kFilesPerLoadMerge = 128;
constexpr size_t kMaxStateBytes = size_t{1} << 30;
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

// RocksDB's own recovery from a full disk polls every few seconds, and blocks Resume() meanwhile.
class RecoverOnRequest final : public rocksdb::EventListener {
 public:
  void OnErrorRecoveryBegin(rocksdb::BackgroundErrorReason /*reason*/, rocksdb::Status /*error*/,
                            bool* auto_recovery) override {
    *auto_recovery = false;
  }
};

// Half of the process's limit on open files. Beyond that, RocksDB reopens files as it needs them.
int MaxOpenFiles() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int>(std::clamp<rlim_t>(limit.rlim_cur / 2, 32, 1 << 16));
}

rocksdb::Options OptionsFor(Database::Mode mode, bool direct_io) {
  rocksdb::BlockBasedTableOptions table;
  table.block_cache = rocksdb::NewLRUCache(kBlockCacheBytes, /*num_shard_bits=*/-1,
                                           /*strict_capacity_limit=*/false, kIndexShare);
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(/*bits_per_key=*/10));
  table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  table.partition_filters = true;
  table.cache_index_and_filter_blocks = true;

  rocksdb::Options options;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  options.create_if_missing = mode == Database::Mode::kCreate;
  options.compression = rocksdb::kNoCompression;  // Trained floats hardly compress.
  options.write_buffer_size = kWriteBufferBytes;
  // Lets threads write concurrently. That weakens only snapshots, and no record is read while it is
  // written.
  options.unordered_write = true;
  options.memtable_prefix_bloom_size_ratio = mode == Database::Mode::kWrite ? 0.02 : 0;
  options.memtable_whole_key_filtering = true;
  options.target_file_size_base = size_t{256} << 20;
  options.max_open_files = MaxOpenFiles();
  options.max_file_opening_threads = 1;
  options.level0_file_num_compaction_trigger = kFilesPerMerge;
  if (mode == Database::Mode::kLoad) {
    // Sorting a write buffer once is cheaper than keeping it in order.
    options.memtable_factory = std::make_shared<rocksdb::VectorRepFactory>();
    options.allow_concurrent_memtable_write = false;
    options.unordered_write = false;
    options.level0_file_num_compaction_trigger = kFilesPerLoadMerge;
    options.level0_slowdown_writes_trigger = 2 * kFilesPerLoadMerge;
    options.level0_stop_writes_trigger = 3 * kFilesPerLoadMerge;
    options.max_bytes_for_level_base = 2 * kWriteBufferBytes * kFilesPerLoadMerge;
  }
  options.use_direct_reads = direct_io;
  options.allow_fallocate = false;
  options.avoid_flush_during_shutdown = true;
  options.info_log_level = rocksdb::WARN_LEVEL;
  options.db_host_id.clear();  // Or each file would name the machine that wrote it.
  options.keep_log_file_num = 2;
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.listeners.push_back(std::make_shared<RecoverOnRequest>());
  return options;
}

absl::Status StatusFrom(const rocksdb::Status& status, std::string_view folder) {
  if (status.ok()) return absl::OkStatus();
  std::string message = absl::StrCat(folder, ": ", status.ToString());
  std::ranges::replace(message, '\n', ' ');
  if (status.IsNoSpace()) return absl::ResourceExhaustedError(message);
  if (status.IsCorruption() || status.IsPathNotFound() || status.IsNotFound())
    return absl::DataLossError(message);
  return absl::UnavailableError(message);
}

absl::Status WrongSize(std::string_view folder, int64_t id, size_t size, size_t expected) {
  return absl::DataLossError(
      absl::StrCat(folder, ": row ", id, " has ", size, " bytes, not ", expected));
}

// After a failure in the background, RocksDB refuses all changes until it is told to resume.
rocksdb::Status Apply(rocksdb::DB& db, rocksdb::WriteBatch& batch) {
  rocksdb::WriteOptions options;
  options.disableWAL = true;
  const rocksdb::Status status = db.Write(options, &batch);
  return status.ok() || !db.Resume().ok() ? status : db.Write(options, &batch);
}

bool HasNoRecords(rocksdb::DB& db) {
  const std::unique_ptr<rocksdb::Iterator> first(db.NewIterator(rocksdb::ReadOptions()));
  first->Seek(Key(0, 0).slice());
  return !first->Valid() && first->status().ok();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> Database::Open(const std::string& folder, Mode mode,
                                                         bool direct_io) {
  const rocksdb::Options options = OptionsFor(mode, direct_io);
  std::unique_ptr<rocksdb::DB> db;
  LARDER_RETURN_IF_ERROR(StatusFrom(mode == Mode::kRead
                                        ? rocksdb::DB::OpenForReadOnly(options, folder, &db)
                                        : rocksdb::DB::Open(options, folder, &db),
                                    folder));
  const bool is_empty = mode == Mode::kWrite && HasNoRecords(*db);
  return std::unique_ptr<Database>(new Database(folder, std::move(db), is_empty));
}

Database::Database(std::string folder, std::unique_ptr<rocksdb::DB> db, bool is_empty)
    : folder_(std::move(folder)),
      db_(std::move(db)),
      written_(is_empty ? std::make_unique<WrittenFilter>() : nullptr) {}

Database::~Database() = default;

absl::Status Database::Read(TableRef table, absl::Span<RowRef> rows) const {
  std::array<RowRef*, kKeysPerRead> group;
  size_t count = 0;
  for (RowRef& row : rows) {
    row.found = false;
    if (written_ == nullptr || written_->MayContain(table.index, row.id)) group[count++] = &row;
    if (count == kKeysPerRead || (count > 0 && &row == &rows.back()))
      LARDER_RETURN_IF_ERROR(ReadGroup(table, {group.data(), std::exchange(count, 0)}));
  }
  return absl::OkStatus();
}

absl::Status Database::ReadGroup(TableRef table, absl::Span<RowRef* const> group) const {
  std::array<Key, kKeysPerRead> keys;
  std::array<rocksdb::Slice, kKeysPerRead> slices;
  std::array<rocksdb::PinnableSlice, kKeysPerRead> values;
  std::array<rocksdb::Status, kKeysPerRead> statuses;
  for (size_t i = 0; i < group.size(); ++i) {
    keys[i] = Key(table.index, group[i]->id);
    slices[i] = keys[i].slice();
  }
  db_->MultiGet(rocksdb::ReadOptions(), db_->DefaultColumnFamily(), group.size(), slices.data(),
                values.data(), statuses.data());
  for (size_t i = 0; i < group.size(); ++i) {
    RowRef& row = *group[i];
    row.found = statuses[i].ok();
    if (statuses[i].IsNotFound()) continue;
    LARDER_RETURN_IF_ERROR(StatusFrom(statuses[i], folder_));
    if (values[i].size() != table.record_size)
      return WrongSize(folder_, row.id, values[i].size(), table.record_size);
    std::copy_n(values[i].data(), table.record_size, reinterpret_cast<char*>(row.data));
  }
  return absl::OkStatus();
}

absl::Status Database::Write(TableRef table, absl::Span<const RowRef> rows) {
  rocksdb::WriteBatch batch(rows.size() * (table.record_size + 2 * Key::kSize));
  for (const RowRef& row : rows) {
    if (written_ != nullptr) written_->Add(table.index, row.id);
    const rocksdb::Slice record(reinterpret_cast<const char*>(row.data), table.record_size);
    LARDER_RETURN_IF_ERROR(
        StatusFrom(batch.Put(Key(table.index, row.id).slice(), record), folder_));
  }
  return StatusFrom(Apply(*db_, batch), folder_);
}

absl::Status Database::Scan(TableRef table, Visit visit) const {
  const Key end(table.index + 1, 0);
  const rocksdb::Slice end_slice = end.slice();
  rocksdb::ReadOptions options;
  options.iterate_upper_bound = &end_slice;
  options.fill_cache = false;
  const std::unique_ptr<rocksdb::Iterator> next(db_->NewIterator(options));
  for (next->Seek(Key(table.index, 0).slice()); next->Valid(); next->Next()) {
    if (next->key().size() != Key::kSize)
      return absl::DataLossError(absl::StrCat(folder_, ": a key is not Larder's"));
    const int64_t id = Key::IdOf(next->key());
    if (next->value().size() != table.record_size)
      return WrongSize(folder_, id, next->value().size(), table.record_size);
    LARDER_RETURN_IF_ERROR(visit(id, next->value().ToStringView()));
  }
  return StatusFrom(next->status(), folder_);
}

absl::StatusOr<std::string> Database::ReadState() const {
  std::string state;
  const rocksdb::Status status = db_->Get(rocksdb::ReadOptions(), kStateKey, &state);
  if (!status.IsNotFound()) LARDER_RETURN_IF_ERROR(StatusFrom(status, folder_));
  return state;
}

absl::Status Database::Flush(std::string_view state) {
  if (state.size() > kMaxStateBytes)
    return absl::InvalidArgumentError("the state beside the tables is limited to 1 GiB");
  rocksdb::WriteBatch batch;
  LARDER_RETURN_IF_ERROR(StatusFrom(batch.Put(kStateKey, state), folder_));
  LARDER_RETURN_IF_ERROR(StatusFrom(Apply(*db_, batch), folder_));
  rocksdb::FlushOptions options;
  options.allow_write_stall = true;  // Or it would first wait for compactions.
  return StatusFrom(db_->Flush(options), folder_);
}

absl::Status Database::AwaitCompactions() {
  if (db_->GetOptions().level0_file_num_compaction_trigger != kFilesPerMerge) {
    LARDER_RETURN_IF_ERROR(StatusFrom(db_->Flush(rocksdb::FlushOptions()), folder_));
    LARDER_RETURN_IF_ERROR(StatusFrom(
        db_->SetOptions({{"level0_file_num_compaction_trigger", absl::StrCat(kFilesPerMerge)}}),
        folder_));
  }
  rocksdb::WaitForCompactOptions options;
  options.flush = true;
  return StatusFrom(db_->WaitForCompact(options), folder_);
}

absl::Status Database::LinkTo(const std::string& folder) {
  rocksdb::Checkpoint* checkpoint = nullptr;
  LARDER_RETURN_IF_ERROR(StatusFrom(rocksdb::Checkpoint::Create(db_.get(), &checkpoint), folder_));
  const std::unique_ptr<rocksdb::Checkpoint> owner(checkpoint);
  return StatusFrom(checkpoint->CreateCheckpoint(folder), folder);
}

}  // namespace larder::ps
