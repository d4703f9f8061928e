#include "ps/store/update.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "ps/store/generations/catalog.h"
#include "ps/store/generations/conflict_check.h"
#include "ps/store/generations/copy_tables.h"
#include "ps/store/generations/edit.h"
#include "ps/store/generations/layer.h"
#include "ps/store/generations/layer_writer.h"
#include "ps/store/generations/lineage.h"
#include "ps/store/generations/parent_choice.h"

namespace larder::ps {
namespace {

// A parent with fewer layers than this is never folded.
constexpr size_t kLayersBeforeFolding = 4;

// Only a rebased update has this note.
constexpr char kBaseNote[] = "store.base";

Generation ChildOf(const Generation& parent, const UpdateSpec& spec) {
  return {.spec = ChildSpecOf(parent, spec), .parent = parent.number, .parent_stamp = parent.stamp};
}

// Plans an update's layer, and writes it.
class Updater {
 public:
  Updater(Edit& edit, const UpdateSpec& spec, const ImportProgress& progress)
      : edit_(edit), spec_(spec), progress_(progress) {}

  // `choice` outlives the updater.
  absl::StatusOr<Generation> Run(const ParentChoice& choice) {
    const Generation& parent = choice.parent;
    LARDER_ASSIGN_OR_RETURN(parent_tables_, edit_.catalog().OpenTables(parent));
    Generation child = ChildOf(parent, spec_);
    if (choice.base.number != parent.number) {
      LARDER_ASSIGN_OR_RETURN(ConflictCheck check, ConflictCheck::Open(edit_.catalog(), choice));
      conflicts_.emplace(std::move(check));
      child.spec.notes[kBaseNote] = absl::StrCat(choice.base.number);
    }
    for (const TableChanges& changes : spec_.tables) {
      if (!changes_.emplace(*parent.spec.PositionOf(changes.table), &changes).second) {
        return absl::InvalidArgumentError(
            absl::StrCat("table '", changes.table, "' comes twice in the update"));
      }
    }
    child.beneath = parent.beneath;
    child.beneath.push_back(parent.id());
    if (parent.layer_count() >= kLayersBeforeFolding) ChooseFolds(child.beneath);
    child.table_layers = EstimateLayer();
    return edit_.Write(std::move(child), [this] { return Fill(); });
  }

 private:
  static int64_t Expected(const TableChanges& changes) {
    return std::clamp<int64_t>(changes.expected_ids, 0, kMaxLayerRows);
  }

  // Folds in the oldest layer that is no larger than all later layers together, and all those later
  // layers. The remaining layers then at least double in size with depth. So both the number of
  // layers and the number of times that a row is copied are logarithmic in the layers' rows.
  void ChooseFolds(std::vector<GenerationId>& beneath) {
    int64_t later_rows = 0;
    for (const TableChanges& changes : spec_.tables) later_rows += Expected(changes);
    size_t kept = beneath.size();
    for (size_t depth = beneath.size() - 1; depth > 0; --depth) {
      int64_t rows = 0;
      for (const TableLayer& layer : edit_.listing().Kept(beneath[depth])->table_layers)
        rows += layer.stored_rows;
      if (rows <= later_rows) kept = depth;
      later_rows += rows;
    }
    for (; beneath.size() > kept; beneath.pop_back())
      folded_.push_back(edit_.listing().Kept(beneath.back()));
  }

  // Estimates the layer's row counts, since a driver may lay a table out by its expected size.
  std::vector<TableLayer> EstimateLayer() const {
    std::vector<TableLayer> entries;
    for (size_t table = 0; table < parent_tables_.size(); ++table) {
      const auto changes = changes_.find(table);
      const int64_t own = changes == changes_.end() ? 0 : Expected(*changes->second);
      int64_t rows = own;
      for (const Generation* earlier : folded_) {
        for (const TableLayer& layer : earlier->table_layers)
          rows += layer.table == table ? layer.stored_rows : 0;
      }
      if (changes != changes_.end() || rows > 0)
        entries.push_back({table, own, 0, std::min(rows, kMaxLayerRows)});
    }
    return entries;
  }

  absl::Status Fill() {
    Generation whole = edit_.generation();
    for (size_t entry = 0; entry < whole.table_layers.size(); ++entry) {
      const size_t table = whole.table_layers[entry].table;
      LayerWriter writer(edit_, entry, *parent_tables_[table]);
      if (const auto changes = changes_.find(table); changes != changes_.end())
        LARDER_RETURN_IF_ERROR(WriteChanges(*changes->second, writer));
      LARDER_RETURN_IF_ERROR(Fold(table, writer));
      whole.table_layers[entry] = writer.layer();
      whole.spec.tables[table].rows = writer.rows();
    }
    LARDER_ASSIGN_OR_RETURN(const std::vector<int64_t> counts, edit_.CountRows());
    if (!std::ranges::equal(counts, StoredTables(whole), {}, {}, &TableSchema::rows))
      return edit_.WithGenerationName(
          absl::DataLossError("the store has lost some of the changes"));
    return edit_.Publish(std::move(whole));
  }

  absl::Status WriteChanges(const TableChanges& changes, LayerWriter& writer) {
    const size_t table = writer.layer().table;
    if (changes.upserts) {
      LARDER_RETURN_IF_ERROR(changes.upserts([&](absl::Span<const RowRef> rows) {
        if (conflicts_) LARDER_RETURN_IF_ERROR(conflicts_->Check(table, rows));
        LARDER_RETURN_IF_ERROR(writer.Upsert(rows));
        return Advance(std::ssize(rows));
      }));
    }
    if (!changes.deletes) return absl::OkStatus();
    return changes.deletes([&](absl::Span<const int64_t> ids) {
      if (conflicts_) {
        std::vector<RowRef> rows;
        for (const int64_t id : ids) rows.push_back({id});
        LARDER_RETURN_IF_ERROR(conflicts_->Check(table, rows));
      }
      LARDER_RETURN_IF_ERROR(writer.Delete(ids));
      return Advance(std::ssize(ids));
    });
  }

  absl::Status Fold(size_t table, LayerWriter& writer) {
    for (const Generation* earlier : folded_) {
      const auto found = std::ranges::find(earlier->table_layers, table, &TableLayer::table);
      if (found == earlier->table_layers.end()) continue;
      LARDER_ASSIGN_OR_RETURN(const Catalog::Tables stored, edit_.catalog().OpenStored(*earlier));
      LARDER_RETURN_IF_ERROR(
          stored[found - earlier->table_layers.begin()]->Scan([&](absl::Span<const RowRef> rows) {
            LARDER_RETURN_IF_ERROR(writer.FoldIn(rows));
            return Advance(0);  // A chance to cancel.
          }));
    }
    return absl::OkStatus();
  }

  absl::Status Advance(int64_t rows) {
    done_ += rows;
    return progress_ ? progress_(done_) : absl::OkStatus();
  }

  Edit& edit_;
  const UpdateSpec& spec_;
  const ImportProgress& progress_;
  Catalog::Tables parent_tables_;
  std::optional<ConflictCheck> conflicts_;         // Only if the changes are rebased.
  std::map<size_t, const TableChanges*> changes_;  // By table.
  std::vector<const Generation*> folded_;          // Newest first.
  int64_t done_ = 0;
};

}  // namespace

absl::StatusOr<Generation> Update(const Store& store, const UpdateSpec& spec,
                                  const ImportProgress& progress) {
  // The base of rebased changes may have been dropped.
  LARDER_ASSIGN_OR_RETURN(
      const auto edit,
      Edit::LockExisting(Catalog::Of(store), spec.store_namespace, spec.rebase ? 0 : spec.parent));
  LARDER_ASSIGN_OR_RETURN(const ParentChoice choice,
                          ChooseParent(edit->catalog(), edit->listing(), spec));
  return Updater(*edit, spec, progress).Run(choice);
}

absl::Status CheckCanUpdate(const Store& store, const UpdateSpec& spec) {
  Catalog& catalog = *Catalog::Of(store);
  LARDER_ASSIGN_OR_RETURN(const NamespaceListing listing, catalog.Read(spec.store_namespace));
  return ChooseParent(catalog, listing, spec).status();
}

int64_t BaseOf(const Generation& update) {
  int64_t base = 0;
  return absl::SimpleAtoi(update.spec.Note(kBaseNote), &base) ? base : update.parent;
}

absl::StatusOr<Generation> Compact(const Store& store, std::string_view store_namespace,
                                   int64_t number, const ImportProgress& progress) {
  LARDER_ASSIGN_OR_RETURN(const auto edit,
                          Edit::LockExisting(Catalog::Of(store), store_namespace, number));
  const Catalog& catalog = edit->catalog();
  const NamespaceListing& listing = edit->listing();
  if (number == 0) {
    LARDER_ASSIGN_OR_RETURN(const Generation current, PinnedOrNewest(catalog, listing));
    number = current.number;
  }
  LARDER_ASSIGN_OR_RETURN(const ParentChoice choice,
                          ChooseParent(catalog, listing, {.parent = number}));
  const Generation& parent = choice.parent;
  if (parent.layer_count() == 0) return parent;
  // A pinned generation remains the default after it is compacted, so an existing compaction is
  // returned rather than made again by every call.
  const Generation* const newest = Lineage(listing).NewestRivalOf(parent.spec);
  if (newest != nullptr && newest->kind() == Generation::Kind::kCompaction &&
      newest->parent == number) {
    return catalog.Get(listing, newest->number);
  }
  LARDER_ASSIGN_OR_RETURN(const Catalog::Tables tables, store.OpenTables(parent));
  return CopyTables(*edit, ChildOf(parent, {}), tables, progress);
}

}  // namespace larder::ps
