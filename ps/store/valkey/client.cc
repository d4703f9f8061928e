#include "ps/store/valkey/client.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace larder::ps::valkey {
namespace {

constexpr int kMaxRounds = 100;
// Redirections are followed at once, unless they go on for this many rounds.
constexpr int kPromptRounds = 4;
// The pause between rounds doubles up to this share of the timeout.
constexpr int kPausesPerTimeout = 25;
constexpr std::string_view kAsking = "*1\r\n$6\r\nASKING\r\n";

bool IsTransient(std::string_view error) {
  return std::ranges::any_of(
      std::array{"TRYAGAIN", "CLUSTERDOWN", "LOADING", "MASTERDOWN", "BUSY "},
      [&](std::string_view kind) { return error.starts_with(kind); });
}

absl::Status StatusOfError(std::string_view error, const Address& from) {
  const std::string message = absl::StrCat(from.ToString(), ": ", error);
  if (IsTransient(error)) return absl::UnavailableError(message);
  if (error.starts_with("OOM")) return absl::ResourceExhaustedError(message);
  if (error.starts_with("NOPERM")) return absl::PermissionDeniedError(message);
  return absl::FailedPreconditionError(message);
}

}  // namespace

absl::StatusOr<std::shared_ptr<Client>> Client::Connect(absl::Span<const Address> seeds,
                                                        Credentials credentials,
                                                        std::chrono::milliseconds timeout) {
  absl::Status status;
  for (const Address& seed : seeds) {
    std::shared_ptr<Client> client(new Client(seed, credentials, timeout));
    status = client->LearnSlots(seed, Clock::now() + timeout);
    if (status.ok()) return client;
    if (absl::IsUnauthenticated(status)) break;
  }
  return status;
}

absl::Status Client::LearnSlots(const Address& from, Clock::time_point deadline) {
  const std::string command = Encode({"CLUSTER", "SLOTS"});
  CommandPipeline pipeline{from, {command}};
  pool_.Exchange({&pipeline, 1}, deadline, idle_timeout(), [&](size_t, size_t, Reply reply) {
    if (reply.is_error()) return;  // As from a server that is not part of a cluster.
    clustered_ = true;
    const std::scoped_lock lock(mutex_);
    slots_.Update(reply, from);
  });
  return pipeline.failure;
}

void Client::RefreshSlots(Clock::time_point deadline) {
  if (!clustered_) return;
  std::unique_lock lock(mutex_);
  // Asks the nodes in turn, since any node may be dead or out of date.
  const Address node = slots_.nodes()[next_node_to_ask_++ % slots_.nodes().size()];
  lock.unlock();
  LearnSlots(node, deadline).IgnoreError();
}

absl::Status Client::Run(const KeyCommands& commands, OnReply on_reply) {
  if (commands.size() == 0) return absl::OkStatus();
  const Clock::time_point deadline = Clock::now() + timeout_;
  std::vector<Task> tasks(commands.size());
  for (size_t i = 0; i < tasks.size(); ++i) tasks[i].command = i;
  absl::Status cause = absl::UnavailableError("the servers keep redirecting");
  Clock::duration pause = std::chrono::milliseconds(1);
  for (int rounds = 0; rounds < kMaxRounds && Clock::now() < deadline; ++rounds) {
    Round round = Send(commands, tasks, deadline, on_reply);
    if (!round.failure.ok() || round.left.empty()) return round.failure;
    tasks = std::move(round.left);
    // If the deadline cut this round short, the previous round's error is more informative.
    if (!round.transient_error.ok() && (rounds == 0 || Clock::now() < deadline))
      cause = round.transient_error;
    if (!round.transient_error.ok() || rounds >= kPromptRounds) {
      std::this_thread::sleep_until(std::min(Clock::now() + pause, deadline));
      pause = std::min(pause * 2, Clock::duration(timeout_) / kPausesPerTimeout);
    }
    if (!round.transient_error.ok()) RefreshSlots(deadline);
  }
  return absl::UnavailableError(
      absl::StrCat("gave up within ", timeout_.count(), " ms: ", cause.message()));
}

Client::Round Client::Send(const KeyCommands& commands, absl::Span<const Task> tasks,
                           Clock::time_point deadline, OnReply on_reply) {
  std::vector<CommandPipeline> pipelines;
  // The task of each command; null for ASKING.
  std::vector<std::vector<const Task*>> senders;
  const Address* last_address = nullptr;
  size_t to = 0;
  std::unique_lock lock(mutex_);
  for (const Task& task : tasks) {
    const Address& address =
        task.asked_to ? *task.asked_to : slots_.OwnerOf(commands.slot(task.command));
    if (std::exchange(last_address, &address) != &address)
      to = std::ranges::find(pipelines, address, &CommandPipeline::address) - pipelines.begin();
    if (to == pipelines.size()) {
      pipelines.push_back({address});
      senders.emplace_back();
    }
    if (task.asked_to) {
      pipelines[to].commands.push_back(kAsking);
      senders[to].push_back(nullptr);
    }
    pipelines[to].commands.push_back(commands.encoded(task.command));
    senders[to].push_back(&task);
  }
  lock.unlock();

  Round round;
  pool_.Exchange(absl::MakeSpan(pipelines), deadline, idle_timeout(),
                 [&](size_t i, size_t j, Reply reply) {
                   const Task* const task = senders[i][j];
                   if (task == nullptr || !round.failure.ok()) return;
                   if (reply.is_error()) {
                     HandleError(reply.text(), pipelines[i].address, task->command,
                                 commands.slot(task->command), round);
                   } else {
                     round.failure = on_reply(task->command, reply);
                   }
                 });
  for (size_t i = 0; i < pipelines.size(); ++i) {
    const absl::Status& failure = pipelines[i].failure;
    (absl::IsUnavailable(failure) ? round.transient_error : round.failure).Update(failure);
    for (const Task* task : absl::MakeSpan(senders[i]).subspan(pipelines[i].answered)) {
      if (task != nullptr) round.left.push_back({task->command});
    }
  }
  return round;
}

void Client::HandleError(std::string_view error, const Address& from, size_t command, int slot,
                         Round& round) {
  std::optional<Redirect> redirect = Redirect::Parse(error, from);
  if (!redirect) {
    (IsTransient(error) ? round.transient_error : round.failure).Update(StatusOfError(error, from));
    round.left.push_back({command});
  } else if (redirect->permanent) {
    const std::scoped_lock lock(mutex_);
    slots_.Assign(slot, redirect->address);
    round.left.push_back({command});
  } else {
    round.left.push_back({command, std::move(redirect->address)});
  }
}

std::vector<Address> Client::FindPrimaries() {
  RefreshSlots(Clock::now() + timeout_);
  const std::scoped_lock lock(mutex_);
  return slots_.Primaries();
}

absl::StatusOr<std::string> Client::Ask(const Address& server,
                                        absl::Span<const std::string_view> words) {
  const std::string command = Encode(words);
  CommandPipeline pipeline{server, {command}};
  absl::StatusOr<std::string> text;
  pool_.Exchange({&pipeline, 1}, Clock::now() + timeout_, idle_timeout(),
                 [&](size_t, size_t, Reply reply) {
                   text = std::string(reply.text());
                   if (reply.is_error()) text = StatusOfError(reply.text(), server);
                 });
  LARDER_RETURN_IF_ERROR(pipeline.failure);
  return text;
}

// ROLE and CONFIG GET would tell the same, but they are in the ACL category @admin. INFO is not.
absl::StatusOr<ServerInfo> Client::AskInfo(const Address& server, std::string_view section) {
  const absl::StatusOr<std::string> text = Ask(server, {"INFO", section});
  if (absl::IsPermissionDenied(text.status())) {
    return absl::PermissionDeniedError(
        absl::StrCat(text.status().message(),
                     "; a writer needs it to see the replicas and the eviction policy, so add "
                     "+info to the user's ACL"));
  }
  LARDER_RETURN_IF_ERROR(text.status());
  return ServerInfo(*text);
}

absl::Status Client::CheckEvictsNothing() {
  // An idle connection may have broken, or the slots may name a primary that has been replaced.
  constexpr int kTries = 3;
  absl::Status status = CheckPrimariesEvictNothing();
  for (int tries = 1; tries < kTries && absl::IsUnavailable(status); ++tries)
    status = CheckPrimariesEvictNothing();
  return status;
}

absl::Status Client::CheckPrimariesEvictNothing() {
  for (const Address& primary : FindPrimaries()) {
    LARDER_ASSIGN_OR_RETURN(const ServerInfo info, AskInfo(primary, "memory"));
    if (!info.MayEvictAnyKey()) continue;
    return absl::FailedPreconditionError(
        absl::StrCat(primary.ToString(), ": its maxmemory-policy is ", info.eviction_policy(),
                     ", so it would evict rows when it is full; set that to noeviction"));
  }
  return absl::OkStatus();
}

absl::Status Client::AwaitReplicas() {
  for (const Address& primary : FindPrimaries()) LARDER_RETURN_IF_ERROR(AwaitReplicasOf(primary));
  return absl::OkStatus();
}

// WAIT covers only its own connection's writes, so this compares offsets. A WAIT that cannot be met
// serves as the pause, since it also makes the replicas report at once.
absl::Status Client::AwaitReplicasOf(const Address& primary) {
  const Clock::time_point deadline = Clock::now() + timeout_;
  LARDER_ASSIGN_OR_RETURN(ServerInfo info, AskInfo(primary, "replication"));
  const int64_t goal = info.replication_offset();
  while (info.is_primary() && !info.ReplicasHaveReached(goal)) {
    if (Clock::now() >= deadline) {
      return absl::UnavailableError(
          absl::StrCat(primary.ToString(), ": its replicas did not catch up in time"));
    }
    LARDER_RETURN_IF_ERROR(Ask(primary, {"WAIT", "1000", "5"}).status());
    LARDER_ASSIGN_OR_RETURN(info, AskInfo(primary, "replication"));
  }
  if (info.is_primary()) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat(primary.ToString(), ": it is no longer a primary"));
}

}  // namespace larder::ps::valkey
