#include "ps/trainable/working_tables.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/atomic_file.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/status.h"
#include "ps/random_row.h"
#include "ps/store/flat/link_folder.h"
#include "ps/store/generations/manifest.h"
#include "ps/store/overlay_store.h"

namespace larder::ps {

struct WorkingTables::Files {
  ~Files() {
    flat.reset();
    RemovePath(path).IgnoreError();
  }

  std::shared_ptr<RunFolder> run;
  std::string path;
  std::unique_ptr<FlatTables> flat;
  std::atomic<bool> ignores_writes = false;
};

namespace {

constexpr int kCheckpointFormat = 2;  // The manifest's number for flat files.
constexpr size_t kParallelWriters = 8;

std::string CheckpointManifest(const std::string& folder) { return folder + "/manifest"; }

class WrittenRows final : public RowStore {
 public:
  WrittenRows(TableSchema schema, size_t index, std::shared_ptr<WorkingTables::Files> files)
      : RowStore(std::move(schema)), index_(index), files_(std::move(files)) {}

  absl::Status Read(absl::Span<RowRef> rows) override { return Snapshot()->Read(rows); }
  bool reads_wait() const override { return Snapshot()->reads_wait(); }
  absl::Status Scan(Visit visit) override { return Snapshot()->Scan(visit); }
  bool writable() const override { return true; }
  absl::Status Write(absl::Span<const RowRef> rows) override {
    return files_->ignores_writes ? absl::OkStatus() : files_->flat->Write(index_, rows);
  }

 private:
  std::shared_ptr<RowStore> Snapshot() const { return files_->flat->Snapshot(index_); }

  const size_t index_;
  const std::shared_ptr<WorkingTables::Files> files_;
};

// Has every row that the table admits, and yet lists none of a keyed table's.
class UnwrittenRows final : public RowStore {
 public:
  explicit UnwrittenRows(TableDescription table)
      : RowStore(table.schema()), table_(std::move(table)) {}

  absl::Status Read(absl::Span<RowRef> rows) override {
    for (RowRef& row : rows) {
      row.found = schema().Admits(row.id);
      const int64_t id = table_.shard.IdOf(row.id);
      if (id == table_.initial.zero_id || table_.initial.scale == 0) {
        std::fill_n(row.data, schema().row_size(), std::byte{0});
      } else {
        FillRandomRow(table_.initial.seed, table_.initial.scale, schema(), {id, row.data});
      }
      FillInitialState(table_, row.data);
    }
    return absl::OkStatus();
  }

  bool reads_wait() const override { return false; }
  absl::Status Scan(Visit visit) override {
    return schema().keyed ? absl::OkStatus() : RowStore::Scan(visit);
  }

 private:
  const TableDescription table_;
};

class RowsWithoutState final : public RowStore {
 public:
  RowsWithoutState(TableSchema schema, std::shared_ptr<RowStore> records)
      : RowStore(std::move(schema)), records_(std::move(records)) {}

  absl::Status Read(absl::Span<RowRef> rows) override {
    const size_t size = records_->schema().record_size();
    std::vector<std::byte> buffer(rows.size() * size);
    std::vector<RowRef> records(rows.size());
    for (size_t i = 0; i < rows.size(); ++i) records[i] = {rows[i].id, buffer.data() + i * size};
    LARDER_RETURN_IF_ERROR(records_->Read(absl::MakeSpan(records)));
    for (size_t i = 0; i < rows.size(); ++i) {
      rows[i].found = records[i].found;
      std::copy_n(records[i].data, schema().row_size(), rows[i].data);
    }
    return absl::OkStatus();
  }

  bool reads_wait() const override { return records_->reads_wait(); }
  // A record starts with its row.
  absl::Status Scan(Visit visit) override { return records_->Scan(visit); }

 private:
  const std::shared_ptr<RowStore> records_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<WorkingTables>> WorkingTables::Open(
    std::shared_ptr<RunFolder> run, std::vector<TableDescription> tables,
    const std::string& checkpoint_path) {
  std::shared_ptr<WorkingTables> self(new WorkingTables);
  Files& files = *(self->files_ = std::make_shared<Files>());
  files.path = run->NewWorkingPath();
  files.run = std::move(run);
  std::vector<TableSchema> schemas;
  for (const TableDescription& table : tables) schemas.push_back(table.schema());
  const FlatOptions options{.mode = FlatOptions::Mode::kWrite, .groups = kParallelWriters};
  if (checkpoint_path.empty()) {
    LARDER_RETURN_IF_ERROR(MakeFolder(files.path, {.durable = false}));
    LARDER_ASSIGN_OR_RETURN(files.flat, FlatTables::Create(files.path, schemas, options));
  } else {
    LARDER_RETURN_IF_ERROR(LinkFolder(checkpoint_path, files.path));
    LARDER_ASSIGN_OR_RETURN(files.flat, FlatTables::Open(files.path, schemas, options));
  }
  for (size_t i = 0; i < tables.size(); ++i) {
    self->written_.push_back(std::make_shared<WrittenRows>(schemas[i], i, self->files_));
    LARDER_ASSIGN_OR_RETURN(
        self->tables_.emplace_back(),
        OpenOverlayStore(self->written_[i], std::make_shared<UnwrittenRows>(std::move(tables[i]))));
  }
  return self;
}

absl::Status WorkingTables::Flush(std::string_view state) { return files_->flat->Flush(state); }

absl::StatusOr<std::string> WorkingTables::ReadState() { return files_->flat->ReadState(); }

const std::shared_ptr<RunFolder>& WorkingTables::run() const { return files_->run; }

absl::StatusOr<std::shared_ptr<RowStore>> WorkingTables::Rows(size_t table) const {
  TableSchema schema = tables_[table]->schema();
  schema.state_width = 0;
  if (!schema.keyed) return std::make_shared<RowsWithoutState>(schema, tables_[table]);
  LARDER_ASSIGN_OR_RETURN(schema.rows, files_->flat->CountRows(table));
  return std::make_shared<RowsWithoutState>(schema, written_[table]);
}

absl::StatusOr<std::string> WorkingTables::AddCheckpoint() {
  LARDER_RETURN_IF_ERROR(Flush(""));
  Generation manifest{.format = kCheckpointFormat};
  for (size_t i = 0; i < tables_.size(); ++i)
    manifest.spec.tables.emplace_back(tables_[i]->schema()).name = absl::StrCat(i);
  // The next flush removes the working folder's link to the manifest.
  LARDER_RETURN_IF_ERROR(
      WriteFileAtomically(CheckpointManifest(files_->path), EncodeManifest(manifest)));
  return files_->run->AddCheckpoint(files_->path);
}

void WorkingTables::IgnoreWrites() { files_->ignores_writes = true; }

absl::StatusOr<std::vector<TableSchema>> ReadCheckpointSchemas(const std::string& path) {
  LARDER_ASSIGN_OR_RETURN(const std::string text, ReadFile(CheckpointManifest(path)));
  absl::StatusOr<Generation> manifest = DecodeManifest(text);
  if (!manifest.ok()) return Annotate(manifest.status(), path);
  return std::move(manifest->spec.tables);
}

absl::StatusOr<std::vector<std::shared_ptr<RowStore>>> OpenCheckpoint(const std::string& path) {
  LARDER_ASSIGN_OR_RETURN(const std::vector<TableSchema> schemas, ReadCheckpointSchemas(path));
  LARDER_ASSIGN_OR_RETURN(const auto flat, FlatTables::Open(path, schemas, {}));
  std::vector<std::shared_ptr<RowStore>> tables;
  for (size_t i = 0; i < schemas.size(); ++i) tables.push_back(flat->Snapshot(i));
  return tables;
}

void FillInitialState(const TableDescription& table, std::byte* record) {
  const float value = table.state.initial_value;
  const int64_t end = table.width + table.state_width();
  for (int64_t i = table.width; i < end; ++i)
    std::memcpy(record + i * sizeof(value), &value, sizeof(value));
}

}  // namespace larder::ps
