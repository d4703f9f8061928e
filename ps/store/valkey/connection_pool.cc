#include "ps/store/valkey/connection_pool.h"

#include <algorithm>
#include <cerrno>

#include "base/status.h"

namespace larder::ps::valkey {

absl::Status ConnectionPool::Start(const CommandPipeline& pipeline, ActiveConnection& active) {
  {
    const std::scoped_lock lock(mutex_);
    if (auto idle = idle_.extract(pipeline.address)) active.connection = std::move(idle.mapped());
  }
  if (active.connection == nullptr) {
    LARDER_ASSIGN_OR_RETURN(active.connection, ServerConnection::Open(pipeline.address));
    active.authenticating = !credentials_.password.empty();
  }
  if (active.authenticating) {
    active.connection->Queue(credentials_.user.empty()
                                 ? Encode({"AUTH", credentials_.password})
                                 : Encode({"AUTH", credentials_.user, credentials_.password}));
  }
  for (const std::string_view command : pipeline.commands) active.connection->Queue(command);
  return absl::OkStatus();
}

absl::Status ConnectionPool::Advance(size_t index, CommandPipeline& pipeline,
                                     ActiveConnection& active, int revents, OnReply on_reply) {
  LARDER_RETURN_IF_ERROR(active.connection->Pump(revents));
  while (pipeline.answered < pipeline.commands.size()) {
    LARDER_ASSIGN_OR_RETURN(const std::optional<Reply> reply, active.connection->Next());
    if (!reply) break;
    if (std::exchange(active.authenticating, false)) {
      // The reply's text is left out, since a server may quote the command.
      if (reply->is_error()) return absl::UnauthenticatedError("the server refused the password");
    } else if (reply->is_error() && (reply->text().starts_with("NOAUTH") ||
                                     reply->text().starts_with("ERR Protocol error: unauth"))) {
      return absl::UnauthenticatedError("the server wants a password; set LARDER_STORE_PASSWORD");
    } else {
      on_reply(index, pipeline.answered++, *reply);
    }
  }
  return absl::OkStatus();
}

void ConnectionPool::Finish(CommandPipeline& pipeline, ActiveConnection& active,
                            const absl::Status& status) {
  pipeline.failure = Annotate(status, pipeline.address.ToString());
  std::unique_ptr<ServerConnection> connection = std::move(active.connection);
  const std::scoped_lock lock(mutex_);
  if (status.ok()) {
    idle_.emplace(pipeline.address, std::move(connection));
  } else {
    idle_.erase(pipeline.address);  // The other idle connections are likely broken too.
  }
}

void ConnectionPool::Exchange(absl::Span<CommandPipeline> pipelines, Clock::time_point deadline,
                              Clock::duration idle_timeout, OnReply on_reply) {
  std::vector<ActiveConnection> connections(pipelines.size());
  for (size_t i = 0; i < connections.size(); ++i) {
    if (const absl::Status status = Start(pipelines[i], connections[i]); !status.ok())
      Finish(pipelines[i], connections[i], status);
  }
  std::vector<pollfd> waits(connections.size());
  while (std::ranges::any_of(
      connections, [](const ActiveConnection& active) { return active.connection != nullptr; })) {
    for (size_t i = 0; i < connections.size(); ++i)
      waits[i] =
          connections[i].connection ? connections[i].connection->interest() : pollfd{.fd = -1};
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(
        std::min(idle_timeout, deadline - Clock::now()));
    const int ready =
        wait.count() > 0 ? poll(waits.data(), waits.size(), static_cast<int>(wait.count())) : 0;
    if (ready < 0 && errno == EINTR) continue;
    for (size_t i = 0; i < connections.size(); ++i) {
      if (connections[i].connection == nullptr || (ready > 0 && waits[i].revents == 0)) continue;
      CommandPipeline& pipeline = pipelines[i];
      const absl::Status status =
          ready > 0 ? Advance(i, pipeline, connections[i], waits[i].revents, on_reply)
                    : absl::UnavailableError("no answer in time");
      if (!status.ok() || pipeline.answered == pipeline.commands.size())
        Finish(pipeline, connections[i], status);
    }
  }
}

}  // namespace larder::ps::valkey
