#include "ps/store/valkey/connection_pool.h"

#include <algorithm>
#include <cerrno>

#include "base/status.h"

namespace larder::ps::valkey {

absl::Status ConnectionPool::Start(const Pipeline& pipeline, Line& line) {
  {
    const std::scoped_lock lock(mutex_);
    if (auto idle = idle_.extract(pipeline.address)) line.connection = std::move(idle.mapped());
  }
  if (line.connection == nullptr) {
    LARDER_ASSIGN_OR_RETURN(line.connection, Connection::Open(pipeline.address));
    line.authenticating = !credentials_.password.empty();
  }
  if (line.authenticating) {
    line.connection->Queue(credentials_.user.empty()
                               ? Encode({"AUTH", credentials_.password})
                               : Encode({"AUTH", credentials_.user, credentials_.password}));
  }
  for (const std::string_view command : pipeline.commands) line.connection->Queue(command);
  return absl::OkStatus();
}

absl::Status ConnectionPool::Advance(size_t index, Pipeline& pipeline, Line& line, int revents,
                                     OnReply on_reply) {
  LARDER_RETURN_IF_ERROR(line.connection->Pump(revents));
  while (pipeline.answered < pipeline.commands.size()) {
    LARDER_ASSIGN_OR_RETURN(const std::optional<Reply> reply, line.connection->Next());
    if (!reply) break;
    if (std::exchange(line.authenticating, false)) {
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

void ConnectionPool::Finish(Pipeline& pipeline, Line& line, const absl::Status& status) {
  pipeline.failure = Annotate(status, pipeline.address.ToString());
  std::unique_ptr<Connection> connection = std::move(line.connection);
  const std::scoped_lock lock(mutex_);
  if (status.ok()) {
    idle_.emplace(pipeline.address, std::move(connection));
  } else {
    idle_.erase(pipeline.address);  // They are likely broken too.
  }
}

void ConnectionPool::Exchange(absl::Span<Pipeline> pipelines, Clock::time_point deadline,
                              Clock::duration patience, OnReply on_reply) {
  std::vector<Line> lines(pipelines.size());
  for (size_t i = 0; i < lines.size(); ++i) {
    if (const absl::Status status = Start(pipelines[i], lines[i]); !status.ok())
      Finish(pipelines[i], lines[i], status);
  }
  std::vector<pollfd> waits(lines.size());
  while (std::ranges::any_of(lines, [](const Line& line) { return line.connection != nullptr; })) {
    for (size_t i = 0; i < lines.size(); ++i)
      waits[i] = lines[i].connection ? lines[i].connection->interest() : pollfd{.fd = -1};
    const auto wait =
        std::chrono::ceil<std::chrono::milliseconds>(std::min(patience, deadline - Clock::now()));
    const int ready =
        wait.count() > 0 ? poll(waits.data(), waits.size(), static_cast<int>(wait.count())) : 0;
    if (ready < 0 && errno == EINTR) continue;
    for (size_t i = 0; i < lines.size(); ++i) {
      if (lines[i].connection == nullptr || (ready > 0 && waits[i].revents == 0)) continue;
      Pipeline& pipeline = pipelines[i];
      const absl::Status status = ready > 0
                                      ? Advance(i, pipeline, lines[i], waits[i].revents, on_reply)
                                      : absl::UnavailableError("no answer in time");
      if (!status.ok() || pipeline.answered == pipeline.commands.size())
        Finish(pipeline, lines[i], status);
    }
  }
}

}  // namespace larder::ps::valkey
