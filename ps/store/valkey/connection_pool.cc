#include "ps/store/valkey/connection_pool.h"

#include <algorithm>
#include <cerrno>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "ps/store/valkey/server_errors.h"

namespace larder::ps::valkey {
namespace {

constexpr int kSilencesPerTimeout = 3;
// How often a waiting exchange looks whether the pool was closed.
constexpr std::chrono::milliseconds kLongestPoll(50);

// Fails if the error refuses the whole connection, and not just one command. The error's text is
// left out, since a server may quote the password.
absl::Status CheckAdmitted(std::string_view error, bool authenticating, const Access& access) {
  if (error.starts_with("ERR max number of clients"))
    return absl::UnavailableError("the server is full: it has reached its maxclients");
  if (authenticating) {
    return IsOutOfService(error)
               ? absl::UnavailableError("the server is not ready")
               : absl::UnauthenticatedError(
                     absl::StrCat("the server refused the password in ", access.password_variable));
  }
  if (error.starts_with("NOAUTH") || error.starts_with("ERR Protocol error: unauth")) {
    return absl::UnauthenticatedError(
        absl::StrCat("the server wants a password; set ", access.password_variable));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ConnectionPool::Start(const CommandPipeline& pipeline, ActiveConnection& active) {
  if (closed_) return absl::UnavailableError("the store is closed");
  {
    const std::scoped_lock lock(mutex_);
    if (auto idle = idle_.extract(pipeline.address)) active.connection = std::move(idle.mapped());
  }
  active.reused = active.connection != nullptr;
  if (!active.reused) {
    LARDER_ASSIGN_OR_RETURN(active.connection,
                            ServerConnection::Open(pipeline.address, access_.tls));
    active.authenticating = !access_.password.empty();
  }
  if (active.authenticating) {
    active.connection->Queue(access_.user.empty()
                                 ? Encode({"AUTH", access_.password})
                                 : Encode({"AUTH", access_.user, access_.password}));
  }
  for (const std::string_view command : pipeline.commands) active.connection->Queue(command);
  return absl::OkStatus();
}

absl::Status ConnectionPool::Advance(size_t index, CommandPipeline& pipeline,
                                     ActiveConnection& active, int revents,
                                     OnReply on_reply) const {
  LARDER_RETURN_IF_ERROR(active.connection->Pump(revents));
  while (pipeline.answered < pipeline.commands.size()) {
    LARDER_ASSIGN_OR_RETURN(const std::optional<Reply> reply, active.connection->Next());
    if (!reply) break;
    if (reply->is_error())
      LARDER_RETURN_IF_ERROR(CheckAdmitted(reply->text(), active.authenticating, access_));
    if (!std::exchange(active.authenticating, false)) on_reply(index, pipeline.answered++, *reply);
  }
  return absl::OkStatus();
}

void ConnectionPool::Finish(CommandPipeline& pipeline, ActiveConnection& active,
                            const absl::Status& status) {
  if (!status.ok()) pipeline.failure = Annotate(status, pipeline.address.ToString());
  pipeline.unreachable = absl::IsUnavailable(status) && !active.reused;
  std::unique_ptr<ServerConnection> connection = std::move(active.connection);
  const std::scoped_lock lock(mutex_);
  if (status.ok()) {
    idle_.emplace(pipeline.address, std::move(connection));
    silent_at_.erase(pipeline.address);
  } else if (active.reused) {
    // The other idle connections are likely broken too. A new connection says less about them,
    // since a full server refuses only new ones.
    idle_.erase(pipeline.address);
  }
}

void ConnectionPool::GiveUp(CommandPipeline& pipeline, ActiveConnection& active, bool silent) {
  Finish(pipeline, active,
         absl::UnavailableError(active.connection->shaking_hands()
                                    ? "no answer in time to the TLS handshake"
                                    : "no answer in time"));
  pipeline.unreachable = silent;
  const std::scoped_lock lock(mutex_);
  if (silent) silent_at_[pipeline.address] = Clock::now();
}

void ConnectionPool::Disconnect(const Address& server) {
  const std::scoped_lock lock(mutex_);
  idle_.erase(server);
}

bool ConnectionPool::WasSilent(const Address& server) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(silent_at_,
                [&](const auto& entry) { return entry.second + timeout_ <= Clock::now(); });
  return silent_at_.contains(server);
}

void ConnectionPool::Exchange(absl::Span<CommandPipeline> pipelines, Clock::time_point deadline,
                              OnReply on_reply) {
  std::vector<ActiveConnection> connections(pipelines.size());
  for (size_t i = 0; i < connections.size(); ++i) {
    if (const absl::Status status = Start(pipelines[i], connections[i]); !status.ok())
      Finish(pipelines[i], connections[i], status);
  }
  const Clock::duration silence = timeout_ / kSilencesPerTimeout;
  Clock::time_point silent_at = Clock::now() + silence;
  bool silent = false;
  std::vector<pollfd> waits(connections.size());
  const auto is_open = [](const ActiveConnection& active) { return active.connection != nullptr; };
  while (std::ranges::any_of(connections, is_open) && !silent && !closed_) {
    const Clock::time_point now = Clock::now();
    if (now >= deadline) break;
    for (size_t i = 0; i < connections.size(); ++i)
      waits[i] = is_open(connections[i]) ? connections[i].connection->interest() : pollfd{.fd = -1};
    const auto wait = std::clamp(
        std::chrono::ceil<std::chrono::milliseconds>(std::min(silent_at, deadline) - now),
        std::chrono::milliseconds(0), kLongestPoll);
    const int ready = poll(waits.data(), waits.size(), static_cast<int>(wait.count()));
    if (ready < 0 && errno != EINTR) break;
    // A server counts as silent only after a poll that began late enough, so that a pause of this
    // thread is not blamed on the server.
    silent = ready == 0 && now + wait >= silent_at;
    if (ready <= 0) continue;
    for (size_t i = 0; i < connections.size(); ++i) {
      if (waits[i].revents == 0) continue;
      CommandPipeline& pipeline = pipelines[i];
      const absl::Status status = Advance(i, pipeline, connections[i], waits[i].revents, on_reply);
      if (!status.ok() || pipeline.answered == pipeline.commands.size())
        Finish(pipeline, connections[i], status);
    }
    silent_at = Clock::now() + silence;
  }
  for (size_t i = 0; i < connections.size(); ++i) {
    if (is_open(connections[i])) GiveUp(pipelines[i], connections[i], silent);
  }
}

absl::Status ConnectionPool::Exchange(const Address& server, absl::Span<const std::string> commands,
                                      Clock::time_point deadline,
                                      absl::FunctionRef<void(size_t, Reply)> on_reply) {
  const auto exchange = [&] {
    CommandPipeline pipeline{server, {commands.begin(), commands.end()}};
    Exchange({&pipeline, 1}, deadline,
             [&](size_t, size_t command, Reply reply) { on_reply(command, reply); });
    return pipeline;
  };
  const CommandPipeline first = exchange();
  const bool was_stale = absl::IsUnavailable(first.failure) && !first.unreachable &&
                         first.answered == 0 && Clock::now() < deadline;
  return was_stale ? exchange().failure : first.failure;
}

}  // namespace larder::ps::valkey
