#include "ps/store/valkey/durability.h"

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "ps/store/valkey/backoff.h"
#include "ps/store/valkey/server_info.h"

namespace larder::ps::valkey {
namespace {

// ROLE and CONFIG GET would tell the same, but they are in the ACL category @admin. INFO is not.
absl::StatusOr<ServerInfo> AskInfo(Client& client, const Address& server,
                                   std::string_view section) {
  const absl::StatusOr<std::string> text = client.Ask(server, {"INFO", section});
  if (absl::IsPermissionDenied(text.status())) {
    return absl::PermissionDeniedError(
        absl::StrCat(text.status().message(),
                     "; a writer needs it to see the replicas and the eviction policy, so add "
                     "+info to the user's ACL"));
  }
  LARDER_RETURN_IF_ERROR(text.status());
  return ServerInfo(*text);
}

// Calls `visit` for each primary. While one is Unavailable, finds the primaries anew and starts
// over.
absl::Status ForEachPrimary(
    Client& client,
    absl::FunctionRef<absl::Status(const Address& primary, Clock::time_point deadline)> visit) {
  const Clock::time_point deadline = Clock::now() + client.timeout();
  for (Backoff backoff(client.timeout());; backoff.Pause(deadline)) {
    client.RefreshPrimaries(deadline);
    absl::Status status;
    for (const Address& primary : client.Primaries()) {
      if (status.ok()) status = visit(primary, deadline);
    }
    if (!absl::IsUnavailable(status) || Clock::now() >= deadline) return status;
  }
}

// WAIT covers only its own connection's writes, so this compares offsets. A WAIT that cannot be met
// serves as the pause, since it also makes the replicas report at once.
absl::Status AwaitReplicasOf(Client& client, const Address& primary, Clock::time_point deadline) {
  LARDER_ASSIGN_OR_RETURN(ServerInfo info, AskInfo(client, primary, "replication"));
  const int64_t goal = info.replication_offset();
  while (info.is_primary() && !info.ReplicasHaveReached(goal)) {
    if (Clock::now() >= deadline) {
      return absl::UnavailableError(
          absl::StrCat(primary.ToString(), ": its replicas did not catch up in time"));
    }
    const absl::Status waited = client.Ask(primary, {"WAIT", "1000", "5"}).status();
    if (absl::IsUnavailable(waited)) return waited;
    LARDER_ASSIGN_OR_RETURN(info, AskInfo(client, primary, "replication"));
    // WAIT also fails on a server that has just become a replica.
    if (info.is_primary()) LARDER_RETURN_IF_ERROR(waited);
  }
  if (info.is_primary()) return absl::OkStatus();
  client.Reconnect(primary);
  return absl::UnavailableError(absl::StrCat(primary.ToString(), ": it is no longer a primary"));
}

absl::Status AwaitReplicas(Client& client) {
  return ForEachPrimary(client, [&](const Address& primary, Clock::time_point deadline) {
    return AwaitReplicasOf(client, primary, deadline);
  });
}

}  // namespace

absl::Status CheckEvictsNothing(Client& client) {
  return ForEachPrimary(client, [&](const Address& primary, Clock::time_point) {
    LARDER_ASSIGN_OR_RETURN(const ServerInfo info, AskInfo(client, primary, "memory"));
    if (!info.MayEvictAnyKey()) return absl::OkStatus();
    return absl::FailedPreconditionError(
        absl::StrCat(primary.ToString(), ": its maxmemory-policy is ", info.eviction_policy(),
                     ", so it would evict rows when it is full; set that to noeviction"));
  });
}

absl::Status ChangeDurably(Client& client, absl::FunctionRef<absl::Status()> change,
                           std::string_view effect) {
  constexpr int kMaxTries = 5;
  absl::Status status = absl::UnavailableError("the primaries keep changing");
  for (int tries = 0; tries < kMaxTries; ++tries) {
    const std::vector<Address> primaries = client.Primaries();
    LARDER_RETURN_IF_ERROR(change());
    if (const absl::Status waited = AwaitReplicas(client);
        !waited.ok() || client.Primaries() == primaries) {
      status = waited;
      break;
    }
  }
  return effect.empty() ? status
                        : Annotate(status, absl::StrCat(effect, ", but a failover may undo that"));
}

}  // namespace larder::ps::valkey
