// Implements ChangedIds and ScanUpdatedIds, which update.h declares. The former walks back from
// both generations until the paths meet, and collects the changed ids of each step.

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "ps/store/generations/catalog.h"
#include "ps/store/generations/layer.h"
#include "ps/store/update.h"

namespace larder::ps {
namespace {

using TableIds = std::vector<std::optional<std::vector<int64_t>>>;

// One step back from an update. With `own_ids`, the step leads to the parent and covers the ids
// that the update itself changed. Otherwise it leads to the generation beneath and covers all ids
// of the update's layer. The two differ only if the layer is folded.
struct HistoryStep {
  const Generation* update = nullptr;
  bool own_ids = false;
};

// Nullopt if the remaining generations do not connect `from` and `to`.
std::optional<std::vector<HistoryStep>> FindSteps(const NamespaceListing& listing,
                                                  const Generation& from, const Generation& to) {
  std::vector<HistoryStep> steps;
  const Generation* later = &from;
  const Generation* other = &to;
  const auto find = [&](GenerationId id) { return id == other->id() ? other : listing.Kept(id); };
  while (later->id() != other->id()) {
    if (later->number < other->number) std::swap(later, other);
    const Generation* next = find({later->parent, later->parent_stamp});
    if (later->kind() == Generation::Kind::kUpdate) {
      if (listing.Kept(later->id()) == nullptr) return std::nullopt;
      const GenerationId beneath = later->beneath.back();
      const bool own_ids = IsFolded(*later) && next != nullptr && beneath.number < other->number;
      steps.push_back({later, own_ids});
      if (!own_ids) next = find(beneath);
    }
    if (next == nullptr) return std::nullopt;
    later = next;
  }
  return steps;
}

// Collects each table's changed ids, within a limit on their total.
class ChangedIdCollector {
 public:
  ChangedIdCollector(size_t tables, int64_t max_ids)
      : ids_(tables, std::vector<int64_t>()), max_ids_(std::max<int64_t>(max_ids, 0)) {}

  absl::Status Add(Catalog& catalog, const HistoryStep& step) {
    const std::vector<TableLayer>& layer = step.update->table_layers;
    LARDER_ASSIGN_OR_RETURN(const Catalog::Tables stored, catalog.OpenStored(*step.update));
    for (size_t i = 0; i < layer.size() && layer[i].table < ids_.size(); ++i) {
      RowStore& source = *stored[step.own_ids ? layer.size() + i : i];
      std::optional<std::vector<int64_t>>& ids = ids_[layer[i].table];
      if (source.schema().rows > max_ids_) ids.reset();
      if (!ids) continue;
      LARDER_RETURN_IF_ERROR(source.Scan([&list = *ids](absl::Span<const RowRef> block) {
        for (const RowRef& row : block) list.push_back(row.id);
        return absl::OkStatus();
      }));
      if (Total() > max_ids_) Shrink();
    }
    return absl::OkStatus();
  }

  TableIds Finish() {
    Shrink();
    return std::move(ids_);
  }

 private:
  static int64_t Count(const std::optional<std::vector<int64_t>>& ids) {
    return ids ? std::ssize(*ids) : 0;
  }

  int64_t Total() const {
    int64_t total = 0;
    for (const auto& ids : ids_) total += Count(ids);
    return total;
  }

  // Removes repeats, and then gives up on the tables with the most ids until the rest fit.
  void Shrink() {
    for (std::optional<std::vector<int64_t>>& ids : ids_) {
      if (!ids) continue;
      std::ranges::sort(*ids);
      ids->erase(std::ranges::unique(*ids).begin(), ids->end());
    }
    while (Total() > max_ids_) std::ranges::max_element(ids_, {}, Count)->reset();
  }

  TableIds ids_;
  const int64_t max_ids_;
};

}  // namespace

absl::StatusOr<TableIds> ChangedIds(const Store& store, const Generation& from,
                                    const Generation& to, int64_t max_ids) {
  Catalog& catalog = *Catalog::Of(store);
  LARDER_RETURN_IF_ERROR(catalog.CheckReadable(from));
  LARDER_RETURN_IF_ERROR(catalog.CheckReadable(to));
  const size_t tables = to.spec.tables.size();
  LARDER_ASSIGN_OR_RETURN(const NamespaceListing listing, catalog.Read(to.spec.store_namespace));
  const std::optional<std::vector<HistoryStep>> steps = FindSteps(listing, from, to);
  if (!steps) return TableIds(tables);
  ChangedIdCollector collector(tables, max_ids);
  for (const HistoryStep& step : *steps) {
    const absl::Status status = collector.Add(catalog, step);
    if (status.ok()) continue;
    // "Any row may differ" is always a safe answer, and a reader must be able to leave a damaged
    // generation.
    if (absl::IsDataLoss(status)) return TableIds(tables);
    // A writer may have dropped the update meanwhile.
    LARDER_ASSIGN_OR_RETURN(const NamespaceListing now, catalog.Read(to.spec.store_namespace));
    if (now.Listed(step.update->number) == nullptr) return TableIds(tables);
    return status;
  }
  return collector.Finish();
}

absl::Status ScanUpdatedIds(const Store& store, const Generation& update, size_t table,
                            TableChanges::VisitIds visit) {
  const std::vector<TableLayer>& layer = update.table_layers;
  const auto entry = std::ranges::find(layer, table, &TableLayer::table);
  if (entry == layer.end()) return absl::OkStatus();
  Catalog& catalog = *Catalog::Of(store);
  LARDER_RETURN_IF_ERROR(catalog.CheckReadable(update));
  LARDER_ASSIGN_OR_RETURN(const Catalog::Tables stored, catalog.OpenStored(update));
  RowStore& own_ids = *stored[(IsFolded(update) ? layer.size() : 0) + (entry - layer.begin())];
  std::vector<int64_t> ids;
  return own_ids.Scan([&](absl::Span<const RowRef> block) {
    ids.clear();
    for (const RowRef& row : block) ids.push_back(row.id);
    return visit(ids);
  });
}

}  // namespace larder::ps
