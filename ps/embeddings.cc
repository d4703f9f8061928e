#include "ps/embeddings.h"

#include <cstring>
#include <mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "ps/internal/gate.h"

namespace larder::ps {

Embeddings::Embeddings(std::shared_ptr<WritableTables> store)
    : store_(std::move(store)), changes_(std::make_unique<Gate>()) {}

Embeddings::~Embeddings() = default;

absl::StatusOr<std::unique_ptr<Embeddings>> Embeddings::OpenToRead(
    RowCache& cache, std::vector<TableOptions> tables) {
  for (const TableOptions& table : tables) {
    if (!table.store->writable()) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("table '", table.store->schema().name,
                     "' is writable, and its changes would never be flushed"));
  }
  std::unique_ptr<Embeddings> embeddings(new Embeddings(nullptr));
  LARDER_RETURN_IF_ERROR(embeddings->Add(cache, std::move(tables)));
  return embeddings;
}

absl::StatusOr<std::unique_ptr<Embeddings>> Embeddings::OpenToWrite(
    RowCache& cache, std::shared_ptr<WritableTables> store,
    absl::Span<const UnknownIds> unknown_ids) {
  std::vector<TableOptions> tables;
  for (const std::shared_ptr<RowStore>& rows : store->tables()) tables.push_back({rows});
  if (!unknown_ids.empty() && unknown_ids.size() != tables.size()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "there are ", unknown_ids.size(), " rules for unknown ids and ", tables.size(), " tables"));
  }
  for (size_t i = 0; i < unknown_ids.size(); ++i) tables[i].unknown_ids = unknown_ids[i];
  std::unique_ptr<Embeddings> embeddings(new Embeddings(std::move(store)));
  LARDER_RETURN_IF_ERROR(embeddings->Add(cache, std::move(tables)));
  LARDER_RETURN_IF_ERROR(embeddings->LoadState().status());
  return embeddings;
}

absl::Status Embeddings::Add(RowCache& cache, std::vector<TableOptions> tables) {
  LARDER_ASSIGN_OR_RETURN(std::vector<std::unique_ptr<Table>> added, cache.AddTables(tables));
  for (size_t i = 0; i < added.size(); ++i) {
    const bool bounded =
        !added[i]->schema().keyed && tables[i].unknown_ids.action == UnknownIds::Action::kError;
    tables_.emplace_back(new EmbeddingTable(cache, std::move(added[i]), bounded, *changes_));
  }
  return absl::OkStatus();
}

absl::Status Embeddings::Flush() {
  if (store_ == nullptr) return absl::OkStatus();
  const std::scoped_lock lock(*changes_);
  LARDER_RETURN_IF_ERROR(WriteBack());
  return store_->Flush(EncodeState(""));
}

absl::Status Embeddings::Checkpoint(std::string_view blob) {
  LARDER_RETURN_IF_ERROR(CheckKeepsCheckpoints());
  const std::scoped_lock lock(*changes_);
  LARDER_RETURN_IF_ERROR(WriteBack());
  return store_->Checkpoint(EncodeState(blob));
}

absl::StatusOr<std::string> Embeddings::Restore() {
  LARDER_RETURN_IF_ERROR(CheckKeepsCheckpoints());
  const std::scoped_lock lock(*changes_);
  if (!store_->has_checkpoint()) return absl::NotFoundError("there is no checkpoint");
  std::vector<Table*> tables;
  for (const auto& table : tables_) tables.push_back(&table->table());
  LARDER_RETURN_IF_ERROR(RowCache::Rewind(tables, [&] { return store_->Restore(); }));
  return LoadState();
}

absl::Status Embeddings::CheckKeepsCheckpoints() const {
  if (store_ != nullptr && store_->supports_checkpoints()) return absl::OkStatus();
  return absl::UnimplementedError("these tables' store keeps no checkpoints");
}

absl::Status Embeddings::WriteBack() {
  for (const auto& table : tables_) LARDER_RETURN_IF_ERROR(table->table().WriteBack());
  return absl::OkStatus();
}

std::string Embeddings::EncodeState(std::string_view blob) const {
  std::string state;
  for (const auto& table : tables_) {
    const int64_t steps = table->steps();
    state.append(reinterpret_cast<const char*>(&steps), sizeof(steps));
  }
  return state.append(blob);
}

absl::StatusOr<std::string> Embeddings::LoadState() {
  LARDER_ASSIGN_OR_RETURN(std::string state, store_->ReadState());
  const size_t size = tables_.size() * sizeof(int64_t);
  if (state.empty()) state.resize(size);
  if (state.size() < size)
    return absl::DataLossError("the store has no step counts for its tables");
  for (size_t i = 0; i < tables_.size(); ++i) {
    int64_t steps = 0;
    std::memcpy(&steps, state.data() + i * sizeof(steps), sizeof(steps));
    tables_[i]->steps_ = steps;
  }
  return std::move(state.erase(0, size));
}

}  // namespace larder::ps
