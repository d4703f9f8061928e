// Finds out which server is the primary for each hash slot, when a store is opened and again after
// a failover. There are three sources:
//
// 1. If the URI names Sentinels, they are asked for the primary, which must confirm its role.
// 2. A node of a cluster lists all owners, in its reply to CLUSTER SLOTS.
// 3. Otherwise each known server is asked for its role with HELLO, which no ACL can forbid. The
//    slots of a server that is gone or has become a replica pass to a server that is a primary. In
//    a cluster whose ACL refuses CLUSTER SLOTS, that server then redirects to the true owners.
//
// Slots never pass to a replica, which might have an old catalog.

#ifndef LARDER_PS_STORE_VALKEY_TOPOLOGY_H_
#define LARDER_PS_STORE_VALKEY_TOPOLOGY_H_

#include <atomic>
#include <cstddef>
#include <mutex>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "ps/store/valkey/connection_pool.h"
#include "ps/store/valkey/endpoint.h"
#include "ps/store/valkey/slot_map.h"

namespace larder::ps::valkey {

// Thread-safe. The pools must outlive it.
class Topology {
 public:
  Topology(const Endpoint& endpoint, ConnectionPool& servers, ConnectionPool& sentinels);

  // The first search. If no host is a primary, settles for a replica, which is enough for reading.
  // Unavailable if no host answers; Unauthenticated if one refuses the client; NotFound if the
  // Sentinels do not know the name.
  absl::Status Discover(Clock::time_point deadline);
  // Searches again, and keeps the old owners if that finds no others. Skips silent servers.
  void Refresh(Clock::time_point deadline);

  // Takes in a redirection.
  void Assign(int slot, const Address& owner);
  // Calls `use` with the owners, which do not change during the call.
  void WithSlots(absl::FunctionRef<void(const SlotMap&)> use);
  std::vector<Address> Primaries();

 private:
  // What a server says about itself.
  struct Role {
    bool primary = true;
    bool told_slots = false;
  };

  absl::Status Search(bool first, Clock::time_point deadline);
  absl::Status AskSentinels(Clock::time_point deadline);
  absl::Status AskSentinel(const Address& sentinel, Clock::time_point deadline);
  absl::Status AskServers(bool first, Clock::time_point deadline);
  std::vector<Address> ServersToAsk(bool first);
  // Also takes in the slots, if the server tells them.
  absl::StatusOr<Role> AskRole(const Address& server, Clock::time_point deadline);

  ConnectionPool& servers_;
  ConnectionPool& sentinels_;
  const std::vector<Address> hosts_;
  const std::string sentinel_name_;
  std::atomic<bool> clustered_ = false;
  // The Sentinel that last knew the primary, or the cluster's node that is next in turn.
  std::atomic<size_t> first_to_ask_ = 0;
  std::mutex mutex_;
  SlotMap slots_;
};

}  // namespace larder::ps::valkey

#endif  // LARDER_PS_STORE_VALKEY_TOPOLOGY_H_
