// The read side of a store, which all copies of one Store share. The catalog owns the driver,
// caches the manifests that it has read, and keeps track of the generations whose tables are open.

#ifndef LARDER_PS_STORE_GENERATIONS_CATALOG_H_
#define LARDER_PS_STORE_GENERATIONS_CATALOG_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "ps/store/driver.h"
#include "ps/store/generation.h"
#include "ps/store/row_store.h"
#include "ps/store/store.h"

namespace larder::ps {

// Whether their tables have the same names, order and layout, as a parent's and a child's do.
bool HaveSameTables(const Generation& a, const Generation& b);

// A snapshot of a namespace's generations and pin.
struct NamespaceListing {
  // The generations by number. Their `pinned` field is not set.
  using Generations = std::map<int64_t, std::shared_ptr<const Generation>>;

  // The generation with this number, or null if it does not exist or was dropped.
  const Generation* Listed(int64_t number) const;
  // The generation with this id, even if it was dropped. Null unless it is published and its rows
  // are still stored.
  const Generation* Kept(GenerationId id) const;

  std::string store_namespace;
  NamespaceIndex index;
  Generations generations;
};

// Messages start with the URI. Thread-safe.
class Catalog {
 public:
  using Tables = std::vector<std::shared_ptr<RowStore>>;

  Catalog(std::string uri, std::unique_ptr<StoreDriver> driver)
      : uri_(std::move(uri)), driver_(std::move(driver)) {}

  static const std::shared_ptr<Catalog>& Of(const Store& store) { return store.catalog_; }

  const std::string& uri() const { return uri_; }
  StoreDriver& driver() const { return *driver_; }

  absl::StatusOr<NamespaceListing> Read(std::string_view store_namespace);

  // NotFound if the generation does not exist or was dropped.
  absl::StatusOr<Generation> Get(const NamespaceListing& listing, int64_t number) const;

  // Fails unless the generation is undamaged and published.
  absl::Status CheckReadable(const Generation& generation) const;

  // The generation's tables, as Store::OpenTables gives them.
  absl::StatusOr<Tables> OpenTables(const Generation& generation);

  // Opens the generation's StoredTables(). Callers share the open tables for as long as any caller
  // holds one of them.
  absl::StatusOr<Tables> OpenStored(const Generation& generation);

  // Puts the URI and the generation's name before a failure's message.
  absl::Status WithGenerationName(const absl::Status& status, const Generation& generation) const;

 private:
  std::string PlaceOf(const Generation& generation) const;
  // Updates `listing.generations` to match `listing.index`.
  absl::Status ReadManifests(NamespaceListing& listing) const;
  // The generations beneath an update, and then the update.
  absl::StatusOr<std::vector<Generation>> ChainOf(const Generation& update);

  const std::string uri_;
  const std::unique_ptr<StoreDriver> driver_;
  std::mutex mutex_;  // Guards the rest.
  std::map<std::string, NamespaceListing::Generations, std::less<>> last_read_;
  std::map<std::tuple<std::string, int64_t, uint64_t>, std::weak_ptr<const Tables>> open_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_GENERATIONS_CATALOG_H_
