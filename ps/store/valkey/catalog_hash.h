// The catalog of a Valkey store: its generations, its pins and its writers' leases. The whole
// catalog is one hash, "larder:catalog", so that every change is atomic even in a cluster. Its
// fields are:
//
//   generation:NAMESPACE/N   the manifest
//   dropped:NAMESPACE/N      empty; present if N is kept only for other generations or being erased
//   pin:NAMESPACE            the pinned number, if any
//   last-at-pin:NAMESPACE    the highest number when the pin was set
//   last:NAMESPACE           the last number given out
//   writer:NAMESPACE         "TOKEN EXPIRY" of the lease, by the server's clock in milliseconds

#ifndef LARDER_PS_STORE_VALKEY_CATALOG_HASH_H_
#define LARDER_PS_STORE_VALKEY_CATALOG_HASH_H_

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ps/store/driver.h"
#include "ps/store/valkey/client.h"

namespace larder::ps::valkey {

// These implement the StoreDriver methods of the same names.
absl::StatusOr<std::set<std::string>> ReadNamespaces(Client& client);
absl::StatusOr<NamespaceIndex> ReadIndex(Client& client, std::string_view store_namespace);
absl::StatusOr<std::vector<std::optional<std::string>>> ReadManifests(
    Client& client, std::string_view store_namespace, absl::Span<const int64_t> numbers);
absl::Status Pin(Client& client, std::string_view store_namespace, int64_t number, int64_t last);
absl::Status Unpin(Client& client, std::string_view store_namespace);

// The exclusive right to change a namespace. A thread renews the lease, so it expires soon after
// its process dies. The server checks the lease with each change of the catalog, and the change is
// Aborted if the lease was lost. Thread-safe.
class WriterLease {
 public:
  // Aborted while another writer holds the lease.
  static absl::StatusOr<std::shared_ptr<WriterLease>> Take(std::shared_ptr<Client> client,
                                                           std::string_view store_namespace,
                                                           std::chrono::milliseconds term);
  ~WriterLease();

  // Fails unless the lease is still held. Asks the server only if the last renewal is overdue.
  absl::Status Check();

  absl::StatusOr<int64_t> NextNumber();
  absl::Status PutManifest(int64_t number, std::string_view text);
  absl::Status MarkDropped(int64_t number);
  absl::Status EraseManifest(int64_t number);

 private:
  WriterLease(std::shared_ptr<Client> client, std::string_view store_namespace,
              std::chrono::milliseconds term);

  // Renews the lease and performs one of the script's actions.
  absl::StatusOr<int64_t> Act(std::string_view action, int64_t number = 0,
                              std::string_view value = "");
  void KeepRenewing();

  const std::shared_ptr<Client> client_;
  const std::string store_namespace_;
  const std::chrono::milliseconds term_;
  const std::string token_;
  std::atomic<Clock::time_point> trusted_until_;
  std::mutex mutex_;
  std::condition_variable stop_requested_;
  bool stopping_ = false;
  std::thread renewer_;
};

}  // namespace larder::ps::valkey

#endif  // LARDER_PS_STORE_VALKEY_CATALOG_HASH_H_
