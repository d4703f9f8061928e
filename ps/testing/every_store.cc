#include "ps/testing/every_store.h"

#include <array>
#include <utility>

#include "base/status.h"
#include "ps/store/rocksdb/backend.h"
#include "ps/store/rocksdb/rocksdb_tables.h"
#include "ps/store/valkey/backend.h"
#include "ps/testing/changes.h"

namespace larder::ps {
namespace {

using Kind = TableStorage::Kind;

absl::StatusOr<Draft> Drafted(const Store& store, const std::vector<TableSchema>& schemas,
                              absl::Span<const Records> records) {
  LARDER_ASSIGN_OR_RETURN(Draft draft, store.Begin({.tables = schemas}));
  for (size_t i = 0; i < schemas.size(); ++i)
    LARDER_RETURN_IF_ERROR(WriteRecords(*draft.tables()->tables()[i], records[i]));
  return draft;
}

absl::StatusOr<std::vector<std::shared_ptr<RowStore>>> Published(
    const Store& store, const std::vector<TableSchema>& schemas,
    absl::Span<const Records> records) {
  LARDER_ASSIGN_OR_RETURN(Draft draft, Drafted(store, schemas, records));
  LARDER_RETURN_IF_ERROR(draft.Publish());
  return store.OpenTables(draft.generation());
}

// Every other row is at first wrong, or in a keyed table absent.
absl::StatusOr<std::vector<std::shared_ptr<RowStore>>> Updated(
    const Store& store, const std::vector<TableSchema>& schemas,
    absl::Span<const Records> records) {
  std::vector<Records> old(schemas.size());
  UpdateSpec update;
  for (size_t i = 0; i < schemas.size(); ++i) {
    Records upserts;
    for (const auto& [id, record] : records[i]) {
      (id % 2 == 0 ? upserts : old[i])[id] = record;
      if (!schemas[i].keyed) old[i].try_emplace(id, record.size(), 'x');
    }
    update.tables.push_back(ChangesOf(schemas[i].name, upserts));
  }
  LARDER_RETURN_IF_ERROR(Published(store, schemas, old).status());
  LARDER_ASSIGN_OR_RETURN(const Generation child, Update(store, update));
  return store.OpenTables(child);
}

}  // namespace

void PrintTo(ServerKind server, std::ostream* out) {
  *out << std::array{"RocksDb", "Valkey", "Cluster"}[static_cast<size_t>(server)];
}

void PrintTo(const TableStorage& storage, std::ostream* out) {
  if (storage.takes_keys()) PrintTo(storage.server, out);
  *out << std::array{
      "Memory",  "File",  "FileByPread", "FileDirect", "Published",
      "Updated", "Draft", "Folder",      "Overlay"}[static_cast<size_t>(storage.kind)];
}

TestStore::TestStore(ServerKind server) : uri_("rocksdb:" + folder_.PathOf("store")) {
  if (server == ServerKind::kValkey) {
    valkey_ = std::make_unique<ValkeyServer>();
    uri_ = valkey_->uri();
  } else if (server == ServerKind::kCluster) {
    static ValkeyCluster cluster;
    for (int shard = 0; shard < ValkeyCluster::kShards; ++shard)
      cluster.primary(shard).Ask({"FLUSHALL"});
    uri_ = cluster.uri();
  }
}

Store TestStore::Open() const {
  // The timeout is ample, since the machine may be busy.
  return Store::Open(uri_, {RocksDbBackend(), ValkeyBackend()},
                     {.create = true, .timeout = std::chrono::seconds(60)})
      .value();
}

std::vector<TableStorage> EveryStorage() {
  std::vector<TableStorage> storages = {{Kind::kMemory},     {Kind::kFile},   {Kind::kFileByPread},
                                        {Kind::kFileDirect}, {Kind::kFolder}, {Kind::kOverlay},
                                        {Kind::kUpdated}};
  for (const ServerKind server : {ServerKind::kRocksDb, ServerKind::kValkey, ServerKind::kCluster})
    storages.insert(storages.end(), {{Kind::kPublished, server}, {Kind::kDraft, server}});
  return storages;
}

std::vector<TableStorage> WritableStorages() {
  std::vector<TableStorage> storages = EveryStorage();
  std::erase_if(storages, [](const TableStorage& storage) { return !storage.writes(); });
  return storages;
}

absl::StatusOr<std::unique_ptr<TestTables>> TestTables::Create(const TableStorage& storage,
                                                               std::vector<TableSchema> schemas,
                                                               absl::Span<const Records> records) {
  std::unique_ptr<TestTables> held(new TestTables(storage, std::move(schemas)));
  LARDER_RETURN_IF_ERROR(held->Fill(records));
  if (held->writable_ != nullptr) held->tables_ = held->writable_->tables();
  return held;
}

absl::Status TestTables::Fill(absl::Span<const Records> records) {
  if (storage_.kind == Kind::kPublished) {
    LARDER_ASSIGN_OR_RETURN(tables_, Published(store_.Open(), schemas_, records));
  } else if (storage_.kind == Kind::kUpdated) {
    LARDER_ASSIGN_OR_RETURN(tables_, Updated(store_.Open(), schemas_, records));
  } else if (storage_.kind == Kind::kDraft) {
    LARDER_ASSIGN_OR_RETURN(Draft draft, Drafted(store_.Open(), schemas_, records));
    draft_ = std::make_unique<Draft>(std::move(draft));
    writable_ = draft_->tables();
  } else if (storage_.kind == Kind::kFolder) {
    bases_.resize(schemas_.size());
    LARDER_ASSIGN_OR_RETURN(writable_, OpenFolder());
    for (size_t i = 0; i < schemas_.size(); ++i)
      LARDER_RETURN_IF_ERROR(WriteRecords(*writable_->tables()[i], records[i]));
  } else if (storage_.kind == Kind::kOverlay) {
    for (size_t i = 0; i < schemas_.size(); ++i) {
      LARDER_ASSIGN_OR_RETURN(bases_.emplace_back(), MakeBase(i, records[i]));
    }
    LARDER_ASSIGN_OR_RETURN(writable_, OpenFolder());
  } else if (storage_.kind == Kind::kMemory) {
    for (size_t i = 0; i < schemas_.size(); ++i)
      tables_.push_back(RecordsInMemory(schemas_[i], records[i]));
  } else {
    const FileStoreOptions options{.direct_io = storage_.kind == Kind::kFileDirect,
                                   .use_io_uring = storage_.kind != Kind::kFileByPread};
    for (size_t i = 0; i < schemas_.size(); ++i) {
      LARDER_ASSIGN_OR_RETURN(tables_.emplace_back(),
                              RecordsInFile(folder_, schemas_[i], records[i], options));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<RowStore>> TestTables::MakeBase(size_t table,
                                                               const Records& records) {
  TableSchema schema = schemas_[table];
  schema.state_width = 0;
  Records rows = records;
  for (auto& [id, record] : rows) record.resize(schema.record_size());
  if (!schema.keyed) return RecordsInFile(folder_, schema, rows);
  LARDER_ASSIGN_OR_RETURN(const auto tables, Published(store_.Open(), {schema}, {rows}));
  return tables.front();
}

absl::StatusOr<std::shared_ptr<WritableTables>> TestTables::OpenFolder() const {
  RocksDbTablesOptions options;
  for (size_t i = 0; i < schemas_.size(); ++i) options.tables.push_back({schemas_[i], bases_[i]});
  return OpenRocksDbTables(folder_.PathOf("tables"), options);
}

absl::Status TestTables::Reopen() {
  tables_.clear();
  writable_.reset();
  if (storage_.kind == Kind::kDraft) {
    draft_.reset();
    LARDER_ASSIGN_OR_RETURN(Draft draft, store_.Open().Resume(kDefaultNamespace, 1));
    draft_ = std::make_unique<Draft>(std::move(draft));
    writable_ = draft_->tables();
  } else {
    LARDER_ASSIGN_OR_RETURN(writable_, OpenFolder());
  }
  tables_ = writable_->tables();
  return absl::OkStatus();
}

absl::Status TestTables::OpenAgain() const {
  return storage_.kind == Kind::kDraft ? store_.Open().Resume(kDefaultNamespace, 1).status()
                                       : OpenFolder().status();
}

Records WithoutState(const TableSchema& schema, Records records) {
  for (auto& [id, record] : records) {
    record.resize(schema.row_size());
    record.resize(schema.record_size());
  }
  return records;
}

}  // namespace larder::ps
