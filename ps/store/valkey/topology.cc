#include "ps/store/valkey/topology.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "ps/store/valkey/server_errors.h"

namespace larder::ps::valkey {
namespace {

// The value of a field in the reply to HELLO, or empty.
std::string_view FieldOf(Reply hello, std::string_view name) {
  for (size_t i = 0; i < hello.size(); i += 2) {
    if (hello[i].text() == name) return hello[i + 1].text();
  }
  return {};
}

absl::Status CheckNotSilent(ConnectionPool& pool, const Address& server) {
  if (!pool.WasSilent(server)) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat(server.ToString(), ": no answer in time"));
}

// Keeps the failure that tells most. One that the user must correct comes before an outage.
void KeepWorse(absl::Status& kept, const absl::Status& failure) {
  if (kept.ok() || absl::IsUnavailable(kept)) kept = failure;
}

}  // namespace

Topology::Topology(const Endpoint& endpoint, ConnectionPool& servers, ConnectionPool& sentinels)
    : servers_(servers),
      sentinels_(sentinels),
      hosts_(endpoint.hosts),
      sentinel_name_(endpoint.sentinel_name),
      slots_(hosts_) {}

absl::Status Topology::Discover(Clock::time_point deadline) {
  return Search(/*first=*/true, deadline);
}

void Topology::Refresh(Clock::time_point deadline) {
  Search(/*first=*/false, deadline).IgnoreError();
}

absl::Status Topology::Search(bool first, Clock::time_point deadline) {
  return sentinel_name_.empty() ? AskServers(first, deadline) : AskSentinels(deadline);
}

void Topology::Assign(int slot, const Address& owner) {
  clustered_ = true;
  const std::scoped_lock lock(mutex_);
  slots_.Assign(slot, owner);
}

void Topology::WithSlots(absl::FunctionRef<void(const SlotMap&)> use) {
  const std::scoped_lock lock(mutex_);
  use(slots_);
}

std::vector<Address> Topology::Primaries() {
  const std::scoped_lock lock(mutex_);
  return slots_.Primaries();
}

absl::Status Topology::AskSentinels(Clock::time_point deadline) {
  absl::Status failure;
  for (size_t i = 0, start = first_to_ask_; i < hosts_.size(); ++i) {
    const size_t index = (start + i) % hosts_.size();
    const absl::Status status = AskSentinel(hosts_[index], deadline);
    if (status.ok()) {
      first_to_ask_ = index;
      return status;
    }
    KeepWorse(failure, status);
  }
  return failure;
}

absl::Status Topology::AskSentinel(const Address& sentinel, Clock::time_point deadline) {
  LARDER_RETURN_IF_ERROR(CheckNotSilent(sentinels_, sentinel));
  absl::StatusOr<Address> primary;
  const auto take = [&](size_t, Reply reply) {
    if (reply.is_error()) {
      primary = StatusOfError(reply.text(), sentinel);
    } else if (reply.size() != 2) {
      primary = absl::NotFoundError(absl::StrCat(
          sentinel.ToString(), ": the Sentinel knows no primary named '", sentinel_name_, "'"));
    } else {
      primary = Address::Parse(absl::StrCat(reply[0].text(), ":", reply[1].text()));
    }
  };
  LARDER_RETURN_IF_ERROR(sentinels_.Exchange(
      sentinel, {Encode({"SENTINEL", "GET-MASTER-ADDR-BY-NAME", sentinel_name_})}, deadline, take));
  LARDER_RETURN_IF_ERROR(primary.status());
  LARDER_ASSIGN_OR_RETURN(const Role role, AskRole(*primary, deadline));
  if (!role.primary)
    return absl::UnavailableError(absl::StrCat(primary->ToString(), ": it is not a primary"));
  const std::scoped_lock lock(mutex_);
  slots_.HandOver(slots_.Primaries(), *primary);
  return absl::OkStatus();
}

std::vector<Address> Topology::ServersToAsk(bool first) {
  const std::scoped_lock lock(mutex_);
  std::vector<Address> servers = slots_.nodes();
  if (first) return servers;
  // A cluster's nodes take turns, since any of them may be out of date. A lone primary is asked
  // first, so that the client stays with it even if another server claims the role too.
  std::ranges::rotate(servers, clustered_ ? servers.begin() + static_cast<ptrdiff_t>(
                                                                  first_to_ask_++ % servers.size())
                                          : std::ranges::find(servers, slots_.OwnerOf(0)));
  return servers;
}

absl::Status Topology::AskServers(bool first, Clock::time_point deadline) {
  absl::Status failure;
  std::optional<Address> primary;
  std::optional<Address> replica;
  std::vector<Address> unfit;
  for (const Address& server : ServersToAsk(first)) {
    const absl::StatusOr<Role> role = AskRole(server, deadline);
    if (role.ok() && role->told_slots) return absl::OkStatus();
    if (role.ok() && role->primary) {
      if (!primary) primary = server;
      if (!clustered_) break;
      continue;
    }
    // A server that had no time to answer may be fit.
    if (!first && Clock::now() >= deadline) break;
    unfit.push_back(server);
    if (!role.ok()) KeepWorse(failure, role.status());
    if (role.ok() && !replica) replica = server;
  }
  if (first && !primary && (failure.ok() || absl::IsUnavailable(failure))) primary = replica;
  if (!primary) return failure;
  const std::scoped_lock lock(mutex_);
  slots_.HandOver(unfit, *primary);
  return absl::OkStatus();
}

absl::StatusOr<Topology::Role> Topology::AskRole(const Address& server,
                                                 Clock::time_point deadline) {
  LARDER_RETURN_IF_ERROR(CheckNotSilent(servers_, server));
  Role role;
  bool is_sentinel = false;
  // Either command may be refused. A server that does not know HELLO, such as a proxy, counts as a
  // primary.
  const auto take = [&](size_t command, Reply reply) {
    if (command == 0) {
      role.primary = FieldOf(reply, "role") != "replica";
      is_sentinel = FieldOf(reply, "mode") == "sentinel";
      if (FieldOf(reply, "mode") == "cluster") clustered_ = true;
    } else if (reply.size() > 0) {
      clustered_ = role.told_slots = true;
      const std::scoped_lock lock(mutex_);
      slots_.Update(reply, server);
    }
  };
  LARDER_RETURN_IF_ERROR(servers_.Exchange(
      server, {Encode({"HELLO", "2"}), Encode({"CLUSTER", "SLOTS"})}, deadline, take));
  if (!is_sentinel) return role;
  return absl::InvalidArgumentError(absl::StrCat(
      server.ToString(), " is a Sentinel, whose URI is valkey+sentinel://HOST:PORT/NAME"));
}

}  // namespace larder::ps::valkey
