// Remembers which servers cannot be reached, so that reads need not each find that out by waiting.
// While any server is out, a thread probes it and looks for a successor.

#ifndef LARDER_PS_STORE_VALKEY_OUTAGES_H_
#define LARDER_PS_STORE_VALKEY_OUTAGES_H_

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "ps/store/valkey/connection_pool.h"
#include "ps/store/valkey/topology.h"

namespace larder::ps::valkey {

struct Outage {
  // When the first attempt that failed began.
  Clock::time_point since;
  absl::Status cause;
};

// Thread-safe. The pool and the topology must outlive it. The destructor waits for a running probe,
// so close the pools first.
class Outages {
 public:
  Outages(ConnectionPool& pool, Topology& topology, Clock::duration timeout)
      : pool_(pool), topology_(topology), timeout_(timeout) {}
  ~Outages();

  // Find and End take no lock while no server is out.
  std::optional<Outage> Find(const Address& server);
  // If the server is out already, only the cause changes.
  void Begin(const Address& server, const Outage& outage);
  void End(const Address& server);

 private:
  struct Entry {
    Outage outage;
    Clock::time_point last_needed;
  };

  void RecordLocked(const Address& server, const Outage& outage);
  void Watch();
  // A server that fails its probe is out, and has been `since` then if that is news.
  void Probe(const std::vector<Address>& servers, Clock::time_point since);

  ConnectionPool& pool_;
  Topology& topology_;
  const Clock::duration timeout_;
  std::atomic<bool> watching_ = false;  // Changes under `mutex_`, and is true while any is out.
  std::mutex mutex_;                    // Guards the rest.
  std::condition_variable stop_requested_;
  bool stopping_ = false;
  std::map<Address, Entry> entries_;
  // Set by a new outage. Its cause, such as a broken network, may have struck the other primaries
  // too, so they are probed once. Otherwise callers in a queue would each wait for another server.
  std::optional<Clock::time_point> all_suspect_since_;
  std::thread watcher_;
};

}  // namespace larder::ps::valkey

#endif  // LARDER_PS_STORE_VALKEY_OUTAGES_H_
