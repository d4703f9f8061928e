#include "ps/store/valkey/outages.h"

#include <algorithm>
#include <chrono>
#include <string>
#include <system_error>
#include <utility>

#include "ps/store/valkey/server_errors.h"

namespace larder::ps::valkey {
namespace {

constexpr std::chrono::milliseconds kProbeInterval(100);

}  // namespace

Outages::~Outages() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  stop_requested_.notify_all();
  if (watcher_.joinable()) watcher_.join();
}

std::optional<Outage> Outages::Find(const Address& server) {
  if (!watching_) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(server);
  if (found == entries_.end()) return std::nullopt;
  found->second.last_needed = Clock::now();
  return found->second.outage;
}

void Outages::Begin(const Address& server, const Outage& outage) {
  const std::scoped_lock lock(mutex_);
  if (!watching_) {
    if (watcher_.joinable()) watcher_.join();
    try {
      watcher_ = std::thread(&Outages::Watch, this);
    } catch (const std::system_error&) {
      return;  // Without a thread, nothing would end the outage.
    }
    watching_ = true;
  }
  if (!entries_.contains(server) && !all_suspect_since_) all_suspect_since_ = outage.since;
  RecordLocked(server, outage);
}

void Outages::RecordLocked(const Address& server, const Outage& outage) {
  entries_.try_emplace(server, Entry{outage, Clock::now()}).first->second.outage.cause =
      outage.cause;
}

void Outages::End(const Address& server) {
  if (!watching_) return;
  const std::scoped_lock lock(mutex_);
  entries_.erase(server);
}

void Outages::Watch() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    const std::vector<Address> primaries = topology_.Primaries();
    // A server that was replaced is forgotten, unless redirections still lead to it.
    std::erase_if(entries_, [&](const auto& entry) {
      return std::ranges::count(primaries, entry.first) == 0 &&
             entry.second.last_needed + timeout_ < Clock::now();
    });
    const std::optional<Clock::time_point> since = std::exchange(all_suspect_since_, std::nullopt);
    if (entries_.empty()) break;
    std::vector<Address> servers = since ? primaries : std::vector<Address>();
    for (const auto& [server, entry] : entries_) {
      if (std::ranges::count(servers, server) == 0) servers.push_back(server);
    }
    lock.unlock();
    Probe(servers, since.value_or(Clock::now()));
    topology_.Refresh(Clock::now() + timeout_);
    lock.lock();
    stop_requested_.wait_for(lock, kProbeInterval, [this] { return stopping_; });
  }
  watching_ = false;
}

void Outages::Probe(const std::vector<Address>& servers, Clock::time_point since) {
  // Unlike PING, a read fails while the cluster is down, and every reader's ACL allows it. Any
  // other answer ends the outage, even a refusal, which reads then meet and report themselves.
  const std::string command = Encode({"HGET", "larder:catalog", "probe"});
  std::vector<CommandPipeline> probes;
  probes.reserve(servers.size());
  for (const Address& server : servers) probes.push_back({server, {command}});
  const auto record = [&](const Address& server, const absl::Status& cause) {
    const std::scoped_lock lock(mutex_);
    RecordLocked(server, {since, cause});
  };
  pool_.Exchange(absl::MakeSpan(probes), Clock::now() + timeout_,
                 [&](size_t i, size_t, Reply reply) {
                   if (reply.is_error() && IsOutOfService(reply.text())) {
                     record(servers[i], StatusOfError(reply.text(), servers[i]));
                   } else {
                     End(servers[i]);
                   }
                 });
  for (const CommandPipeline& probe : probes) {
    if (probe.unreachable) record(probe.address, probe.failure);
    if (absl::IsUnauthenticated(probe.failure)) End(probe.address);
  }
}

}  // namespace larder::ps::valkey
