#include "ps/embeddings.h"

#include <cstring>
#include <mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "ps/internal/tables/table_set.h"
#include "ps/internal/tables/table_state.h"

namespace larder::ps {
namespace {

TableState& StateOf(const EmbeddingTable& table) { return TableState::Of(&table.table()); }

}  // namespace

Embeddings::Embeddings(std::shared_ptr<WritableTables> store) : store_(std::move(store)) {}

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
  LARDER_ASSIGN_OR_RETURN(std::vector<std::unique_ptr<Table>> added,
                          cache.AddTables(std::move(tables)));
  for (std::unique_ptr<Table>& table : added)
    tables_.emplace_back(new EmbeddingTable(cache, std::move(table)));
  return absl::OkStatus();
}

absl::Status Embeddings::ApplyGradients(absl::Span<const TableGradients> gradients,
                                        const Optimizer& optimizer, const GradientScale& scale) {
  if (gradients.empty()) {
    if (scale) scale(0);
    return absl::OkStatus();
  }
  for (const TableGradients& each : gradients) {
    if (each.table >= size()) {
      return absl::InvalidArgumentError(
          absl::StrCat("there are gradients for table ", each.table, " of ", size()));
    }
    LARDER_RETURN_IF_ERROR(table(each.table).CheckCanStep(optimizer));
  }
  return StateOf(table(0)).set().Step(gradients, optimizer, scale);
}

absl::Status Embeddings::CheckIsWritableAndKeyed(size_t index) const {
  if (store_ != nullptr && index < size() && table(index).schema().keyed) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("table ", index, " is no writable keyed table"));
}

absl::Status Embeddings::Erase(size_t table, absl::Span<const int64_t> ids) {
  LARDER_RETURN_IF_ERROR(CheckIsWritableAndKeyed(table));
  TableState& state = StateOf(*tables_[table]);
  return state.set().Change([&](TierBatch&) {
    // An empty call shows whether the store can erase at all. The cache then goes first, since it
    // may write a changed row back at any time.
    LARDER_RETURN_IF_ERROR(state.adapter().WithTableName(store_->Erase(table, {})));
    state.Discard(ids);
    return state.adapter().WithTableName(store_->Erase(table, ids));
  });
}

absl::Status Embeddings::Reload(size_t table) {
  LARDER_RETURN_IF_ERROR(CheckIsWritableAndKeyed(table));
  TableState& state = StateOf(*tables_[table]);
  return state.set().Change([&](TierBatch&) {
    LARDER_RETURN_IF_ERROR(state.SaveChanges());
    state.Discard();
    return absl::OkStatus();
  });
}

absl::Status Embeddings::Flush() {
  if (store_ == nullptr) return absl::OkStatus();
  return CallStore(Changes::kWriteBack, [&] { return store_->Flush(EncodeState("")); });
}

absl::Status Embeddings::Checkpoint(std::string_view blob) {
  LARDER_RETURN_IF_ERROR(CheckKeepsCheckpoints());
  return CallStore(Changes::kWriteBack, [&] { return store_->Checkpoint(EncodeState(blob)); });
}

absl::StatusOr<std::string> Embeddings::Restore() {
  LARDER_RETURN_IF_ERROR(CheckKeepsCheckpoints());
  // A checkpoint can be replaced but never removed, so it will still exist in the second call.
  LARDER_RETURN_IF_ERROR(CallStore(Changes::kKeep, [&] {
    return store_->has_checkpoint() ? absl::OkStatus()
                                    : absl::NotFoundError("there is no checkpoint");
  }));
  absl::StatusOr<std::string> blob;
  LARDER_RETURN_IF_ERROR(CallStore(Changes::kDrop, [&] {
    LARDER_RETURN_IF_ERROR(store_->Restore());
    return (blob = LoadState()).status();
  }));
  return blob;
}

absl::Status Embeddings::CheckKeepsCheckpoints() const {
  if (store_ != nullptr && store_->supports_checkpoints()) return absl::OkStatus();
  return absl::UnimplementedError("these tables' store keeps no checkpoints");
}

absl::Status Embeddings::CallStore(Changes changes, absl::FunctionRef<absl::Status()> call) {
  if (tables_.empty()) {
    const std::scoped_lock lock(store_mutex_);
    return call();
  }
  TableSet& set = StateOf(table(0)).set();
  return set.Exclusively([&] {
    if (changes == Changes::kWriteBack) LARDER_RETURN_IF_ERROR(set.WriteBack());
    if (changes == Changes::kDrop) set.Discard();
    return call();
  });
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
    StateOf(table(i)).set_steps(steps);
  }
  return std::move(state.erase(0, size));
}

}  // namespace larder::ps
