// The interface that a store backend, such as RocksDB or Valkey, implements. For each generation a
// driver keeps a manifest (generations/manifest.h) and the tables that StoredTables names
// (generations/layer.h). The rules that all backends share are in generations/edit.h and
// generations/catalog.h.
//
// A Store owns its driver. Each class below states its thread safety, and failures are statuses.

#ifndef LARDER_PS_STORE_DRIVER_H_
#define LARDER_PS_STORE_DRIVER_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ps/store/generation.h"
#include "ps/store/row_store.h"
#include "ps/store/writable_tables.h"

namespace larder::ps {

// The tables of a generation that is being written.
class DraftTables : public WritableTables {
 public:
  virtual absl::StatusOr<int64_t> CountRows(size_t table) = 0;

  // Makes the rows as durable as the store can, and ready for readers.
  virtual absl::Status Seal() = 0;

  // Waits for the calls in progress, and makes all later calls fail.
  virtual void Close() = 0;
};

// Which generations a namespace has.
struct NamespaceIndex {
  std::set<int64_t> numbers;
  // The `numbers` that were dropped, and are kept only because other generations need their rows.
  std::set<int64_t> dropped;
  int64_t pinned = 0;
  // The highest of `numbers` when the pin was set. 0 if that was not recorded.
  int64_t last_at_pin = 0;

  friend bool operator==(const NamespaceIndex&, const NamespaceIndex&) = default;
};

inline absl::Status PinnedError() {
  return absl::FailedPreconditionError("it is pinned; unpin it, or pin another, first");
}

// Holds the exclusive right to change one namespace until it is destroyed. Not thread-safe.
class NamespaceWriter {
 public:
  virtual ~NamespaceWriter() = default;

  // The stored format that the driver writes. OpenDraft converts the tables of an older format.
  virtual int format() const { return 1; }

  // Gives a new generation its number, and any notes that the driver needs to find its rows. May
  // raise the format of a generation that is not resumable. Each dense table of such a generation
  // is written once, in the order of its ids.
  virtual absl::Status Plan(Generation& generation) = 0;

  // Adds or replaces the generation's manifest, atomically.
  virtual absl::Status PutManifest(const Generation& generation) = 0;

  // Opens the tables of an unfinished generation that has a manifest. `fresh` says that they were
  // never opened before.
  virtual absl::StatusOr<std::shared_ptr<DraftTables>> OpenDraft(const Generation& generation,
                                                                 bool fresh) = 0;

  // Adds a generation to the index's `dropped`, and keeps its rows. Fails with PinnedError() if the
  // generation is pinned. That check is atomic with respect to StoreDriver::Pin.
  virtual absl::Status MarkDropped(int64_t number) = 0;

  // Removes a generation, even if it is damaged or the store is full. Fails with PinnedError() if
  // the generation is pinned. If the call is interrupted, whatever remains of the generation is
  // either marked as dropped or no longer in the index.
  virtual absl::Status Erase(const Generation& generation) = 0;
};

// Thread-safe. The objects that a driver returns may outlive the driver.
class StoreDriver {
 public:
  virtual ~StoreDriver() = default;

  virtual absl::StatusOr<std::set<std::string>> ReadNamespaces() = 0;

  // Empty for a namespace that does not exist. Readers poll it.
  virtual absl::StatusOr<NamespaceIndex> ReadIndex(std::string_view store_namespace) = 0;

  // The manifest of each of `numbers`, or nullopt where the manifest is not yet written or is gone.
  virtual absl::StatusOr<std::vector<std::optional<std::string>>> ReadManifests(
      std::string_view store_namespace, absl::Span<const int64_t> numbers) = 0;

  // A store for each stored table of a published generation. Reads fail once it has been erased.
  virtual absl::StatusOr<std::vector<std::shared_ptr<RowStore>>> OpenTables(
      const Generation& generation) = 0;

  // Aborted, at once, while the namespace has a writer in any process.
  virtual absl::StatusOr<std::unique_ptr<NamespaceWriter>> Lock(
      std::string_view store_namespace) = 0;

  // Pin and Unpin do not need the lock. Pin is NotFound if the generation was erased or marked as
  // dropped. `last` becomes the index's `last_at_pin`, and no reader sees the new pin without
  // `last`.
  virtual absl::Status Pin(std::string_view store_namespace, int64_t number, int64_t last) = 0;
  virtual absl::Status Unpin(std::string_view store_namespace) = 0;
};

struct StoreOptions {
  // Whether a store on disk is made if it is missing.
  bool create = false;
  // Whether reads of a store on disk bypass the page cache.
  bool direct_io = false;
  // The longest that one read or write of a remote store may take, retries included.
  std::chrono::milliseconds timeout{5000};
  // Whether reads of a remote store give up at the first failure to reach it, which suits a server
  // whose other requests must not wait. Otherwise they retry until the outage has lasted for
  // `timeout`, so that a job outlives a failover. Either way, later reads then fail at once until
  // the store is back. Writes always retry.
  bool fail_fast = false;
};

// A kind of store. A binary lists the backends that it links; there is no global registry.
struct StoreBackend {
  // The prefixes of the backend's URIs, such as "rocksdb:".
  std::vector<std::string> prefixes;
  // `address` is the rest of the URI, or the whole URI with `keeps_prefix`.
  std::function<absl::StatusOr<std::unique_ptr<StoreDriver>>(std::string_view address,
                                                             const StoreOptions& options)>
      open;
  // For a backend whose prefixes differ in meaning.
  bool keeps_prefix = false;
};

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_DRIVER_H_
