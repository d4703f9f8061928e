// What the copies of one Store share: its driver, the manifests that it has read, and the
// generations whose rows are open.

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

// A namespace as it was at one moment.
struct Listing {
  // By number. Their `pinned` is not set.
  using Generations = std::map<int64_t, std::shared_ptr<const Generation>>;

  // Null unless it is there and was not dropped.
  const Generation* Listed(int64_t number) const;
  // Null unless it is published and its rows are still kept, dropped or not.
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

  absl::StatusOr<Listing> Read(std::string_view store_namespace);

  // NotFound unless it is listed.
  absl::StatusOr<Generation> Get(const Listing& listing, int64_t number) const;

  // Fails unless the generation is undamaged and published.
  absl::Status CheckReadable(const Generation& generation) const;

  // The generation's tables, as Store::OpenTables gives them.
  absl::StatusOr<Tables> OpenTables(const Generation& generation);

  // Its StoredTables(). They are opened once, for as long as anyone holds one of them.
  absl::StatusOr<Tables> OpenStored(const Generation& generation);

  // Puts the URI and the generation's name before a failure's message.
  absl::Status Blame(const absl::Status& status, const Generation& generation) const;

 private:
  std::string PlaceOf(const Generation& generation) const;
  // Brings `listing.generations` into line with its index.
  absl::Status ReadManifests(Listing& listing) const;
  // The generations beneath an update, and then the update.
  absl::StatusOr<std::vector<Generation>> ChainOf(const Generation& update);

  const std::string uri_;
  const std::unique_ptr<StoreDriver> driver_;
  std::mutex mutex_;  // Guards the rest.
  std::map<std::string, Listing::Generations, std::less<>> last_read_;
  std::map<std::tuple<std::string, int64_t, uint64_t>, std::weak_ptr<const Tables>> open_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_GENERATIONS_CATALOG_H_
