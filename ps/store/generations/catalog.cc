#include "ps/store/generations/catalog.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "ps/store/generations/layered_rows.h"
#include "ps/store/generations/manifest.h"

namespace larder::ps {
namespace {

// How often a listing starts over because a writer changed the namespace meanwhile.
constexpr int kMaxRereads = 16;

// Wraps a driver's table for readers. The wrapper is read-only, and reports rows that a published
// table has lost as DataLoss.
class PublishedRows final : public RowStore {
 public:
  PublishedRows(std::shared_ptr<RowStore> rows, std::string place)
      : RowStore(rows->schema()), rows_(std::move(rows)), place_(std::move(place)) {}

  absl::Status Read(absl::Span<RowRef> rows) override {
    LARDER_RETURN_IF_ERROR(Annotate(rows_->Read(rows), place_));
    if (schema().keyed) return absl::OkStatus();
    for (const RowRef& row : rows) {
      if (!row.found && schema().Admits(row.id))
        return absl::DataLossError(absl::StrCat(place_, ": row ", row.id, " was lost"));
    }
    return absl::OkStatus();
  }

  bool reads_wait() const override { return rows_->reads_wait(); }

  absl::Status Scan(Visit visit) override {
    int64_t count = 0;
    LARDER_RETURN_IF_ERROR(rows_->Scan([&](absl::Span<const RowRef> block) {
      count += std::ssize(block);
      return visit(block);
    }));
    if (count == schema().rows) return absl::OkStatus();
    return absl::DataLossError(
        absl::StrCat(place_, ": table ", schema().ToString(), " has ", count, " rows left"));
  }

 private:
  const std::shared_ptr<RowStore> rows_;
  const std::string place_;
};

std::shared_ptr<const Generation> Unreadable(const std::string& store_namespace, int64_t number,
                                             absl::Status damage) {
  return std::make_shared<Generation>(Generation{
      .spec = {.store_namespace = store_namespace}, .number = number, .damage = std::move(damage)});
}

std::shared_ptr<const Generation> Decode(const std::string& store_namespace, int64_t number,
                                         std::string_view text) {
  absl::StatusOr<Generation> generation = DecodeManifest(text);
  if (!generation.ok()) return Unreadable(store_namespace, number, generation.status());
  if (generation->spec.store_namespace != store_namespace || generation->number != number) {
    return Unreadable(store_namespace, number,
                      absl::DataLossError("its manifest is that of " + generation->name()));
  }
  return std::make_shared<Generation>(*std::move(generation));
}

}  // namespace

bool HaveSameTables(const Generation& a, const Generation& b) {
  return std::ranges::equal(a.spec.tables, b.spec.tables,
                            [](const TableSchema& x, const TableSchema& y) {
                              return x.name == y.name && x.HasLayoutOf(y);
                            });
}

const Generation* NamespaceListing::Listed(int64_t number) const {
  const auto found = generations.find(number);
  return found == generations.end() || index.dropped.contains(number) ? nullptr
                                                                      : found->second.get();
}

const Generation* NamespaceListing::Kept(GenerationId id) const {
  const auto found = generations.find(id.number);
  if (found == generations.end()) return nullptr;
  const Generation& generation = *found->second;
  return generation.published && generation.id() == id ? &generation : nullptr;
}

std::string Catalog::PlaceOf(const Generation& generation) const {
  return absl::StrCat(uri_, ": generation ", generation.name());
}

absl::Status Catalog::WithGenerationName(const absl::Status& status,
                                         const Generation& generation) const {
  return status.ok() ? status : Annotate(status, PlaceOf(generation));
}

absl::StatusOr<NamespaceListing> Catalog::Read(std::string_view store_namespace) {
  LARDER_RETURN_IF_ERROR(Annotate(ValidateNamespace(store_namespace), uri_));
  NamespaceListing listing{.store_namespace = std::string(store_namespace)};
  std::unique_lock lock(mutex_);
  listing.generations = last_read_[listing.store_namespace];
  lock.unlock();

  // If the index is the same before and after, no generation came or went in between. Otherwise a
  // writer that published one and dropped another could leave the listing with neither.
  for (int round = 0; round < kMaxRereads; ++round) {
    absl::StatusOr<NamespaceIndex> index = driver_->ReadIndex(store_namespace);
    LARDER_RETURN_IF_ERROR(Annotate(index.status(), uri_));
    if (round > 0 && *index == listing.index) break;
    listing.index = *std::move(index);
    LARDER_RETURN_IF_ERROR(Annotate(ReadManifests(listing), uri_));
  }
  if (const int64_t pinned = listing.index.pinned;
      pinned != 0 && !listing.generations.contains(pinned)) {
    listing.generations[pinned] = Unreadable(listing.store_namespace, pinned,
                                             absl::DataLossError("it is pinned, but it is gone"));
  }
  lock.lock();
  last_read_[listing.store_namespace] = listing.generations;
  return listing;
}

// A published manifest never changes, so cached manifests are not read again. The exception is the
// newest cached manifest, which shows whether the store has lost generations and reused their
// numbers.
absl::Status Catalog::ReadManifests(NamespaceListing& listing) const {
  NamespaceListing::Generations& known = listing.generations;
  std::erase_if(known, [&](const auto& entry) {
    return !entry.second->published || !listing.index.numbers.contains(entry.first);
  });
  std::shared_ptr<const Generation> newest_cached;
  if (!known.empty()) newest_cached = known.extract(std::prev(known.end())).mapped();
  for (bool trusted = false; !trusted;) {
    std::vector<int64_t> wanted;
    for (const int64_t number : listing.index.numbers) {
      if (!known.contains(number)) wanted.push_back(number);
    }
    LARDER_ASSIGN_OR_RETURN(const std::vector<std::optional<std::string>> texts,
                            driver_->ReadManifests(listing.store_namespace, wanted));
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (const std::optional<std::string>& text = texts[i])
        known[wanted[i]] = Decode(listing.store_namespace, wanted[i], *text);
    }
    trusted = newest_cached == nullptr || listing.Kept(newest_cached->id()) != nullptr;
    if (!trusted) known.clear();
    newest_cached = nullptr;
  }
  return absl::OkStatus();
}

absl::StatusOr<Generation> Catalog::Get(const NamespaceListing& listing, int64_t number) const {
  const Generation* const listed = listing.Listed(number);
  if (listed == nullptr) {
    return absl::NotFoundError(
        absl::StrCat(uri_, ": there is no generation ", listing.store_namespace, "/", number));
  }
  Generation generation = *listed;
  generation.pinned = number == listing.index.pinned;
  return generation;
}

absl::Status Catalog::CheckReadable(const Generation& generation) const {
  LARDER_RETURN_IF_ERROR(WithGenerationName(generation.damage, generation));
  if (generation.published) return absl::OkStatus();
  return WithGenerationName(absl::FailedPreconditionError("it is unfinished"), generation);
}

absl::StatusOr<std::vector<Generation>> Catalog::ChainOf(const Generation& update) {
  LARDER_ASSIGN_OR_RETURN(const NamespaceListing listing, Read(update.spec.store_namespace));
  if (listing.Kept(update.id()) == nullptr)
    return WithGenerationName(absl::NotFoundError("it was dropped"), update);
  std::vector<Generation> chain;
  for (const GenerationId id : update.beneath) {
    const Generation* const part = listing.Kept(id);
    if (part == nullptr || part->layer_count() != chain.size() || !HaveSameTables(*part, update)) {
      return WithGenerationName(
          absl::DataLossError(absl::StrCat("it needs the rows of generation ", id.number,
                                           ", which is damaged or gone")),
          update);
    }
    chain.push_back(*part);
  }
  chain.push_back(update);
  return chain;
}

absl::StatusOr<Catalog::Tables> Catalog::OpenTables(const Generation& generation) {
  LARDER_RETURN_IF_ERROR(CheckReadable(generation));
  if (generation.layer_count() == 0) return OpenStored(generation);
  LARDER_ASSIGN_OR_RETURN(const std::vector<Generation> chain, ChainOf(generation));
  LARDER_ASSIGN_OR_RETURN(Tables tables, OpenStored(chain.front()));
  std::vector<Tables> layers(tables.size());
  for (size_t depth = chain.size() - 1; depth > 0; --depth) {
    const Generation& update = chain[depth];
    LARDER_ASSIGN_OR_RETURN(const Tables stored, OpenStored(update));
    for (size_t i = 0; i < update.table_layers.size(); ++i)
      layers[update.table_layers[i].table].push_back(stored[i]);
  }
  for (size_t i = 0; i < tables.size(); ++i) {
    if (layers[i].empty()) continue;
    tables[i] = OpenLayeredRows(generation.spec.tables[i], std::move(layers[i]), tables[i]);
  }
  return tables;
}

absl::StatusOr<Catalog::Tables> Catalog::OpenStored(const Generation& generation) {
  const std::tuple key(generation.spec.store_namespace, generation.number, generation.stamp);
  std::unique_lock lock(mutex_);
  std::erase_if(open_, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<const Tables> shared = open_[key].lock();
  lock.unlock();
  if (shared == nullptr) {
    absl::StatusOr<Tables> opened = driver_->OpenTables(generation);
    LARDER_RETURN_IF_ERROR(WithGenerationName(opened.status(), generation));
    for (auto& table : *opened)
      table = std::make_shared<PublishedRows>(std::move(table), PlaceOf(generation));
    shared = std::make_shared<Tables>(*std::move(opened));
    const std::scoped_lock guard(mutex_);
    open_[key] = shared;
  }
  Tables tables;
  for (const auto& table : *shared) tables.emplace_back(shared, table.get());
  return tables;
}

}  // namespace larder::ps
